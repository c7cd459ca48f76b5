#pragma once

#include <cstdint>
#include <vector>

#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/model/parameter_set.h"
#include "onmt/ops/update.h"
#include "onmt/train/train_options.h"
#include "onmt/train/resume/stored_values.h"

namespace onmt {

// Updates the parameters that train. Its state is fp32 and keyed by parameter name.
class Optimizer {
 public:
  // The parameters outlive this object.
  Optimizer(const OptimizerOptions& options, const ParameterSet& parameters);

  // Leaves the gradients at zero. They count multiplied by `gradient_factor`, and their joint L2
  // norm is then `gradient_norm`, which is finite and decides the clipping.
  void update(double rate, double gradient_norm, double gradient_factor = 1);
  [[nodiscard]] std::int64_t updates() const { return updates_; }

  void add_state_to(TensorFileContent& content) const;
  void read_state(const StoredValues& stored, const Inheritance& inherits);

 private:
  OptimizerOptions options_;
  std::vector<ops::Trained> trained_;
  std::int64_t updates_ = 0;         // For the schedule.
  std::int64_t moment_updates_ = 0;  // For Adam's bias correction.
};

}  // namespace onmt
