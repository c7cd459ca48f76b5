#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "onmt/checkpoint/tensor_file.h"
#include "onmt/model/parameter_set.h"
#include "onmt/ops/update.h"
#include "onmt/recipe/train_options.h"

namespace onmt {

// Updates the parameters that train. Its state is fp32 and keyed by parameter name.
class Optimizer {
 public:
  // The parameters outlive this object.
  Optimizer(const OptimizerOptions& options, const ParameterSet& parameters);

  // The gradients' joint L2 norm; not finite if any gradient is not.
  [[nodiscard]] double gradient_norm() const;

  // Leaves the gradients at zero. `gradient_norm` is finite, and decides the clipping.
  void update(double rate, double gradient_norm);
  [[nodiscard]] std::int64_t updates() const { return updates_; }

  void add_state_to(TensorFileContent& content) const;
  void read_state(const TensorFile& file);

 private:
  OptimizerOptions options_;
  std::vector<const ops::Parameter*> trained_;
  std::map<std::string, ops::AdamMoments> moments_;
  std::int64_t updates_ = 0;
};

}  // namespace onmt
