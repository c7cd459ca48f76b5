#pragma once

#include <vector>

#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/model/parameter_set.h"
#include "onmt/train/learning_options.h"
#include "onmt/train/resume/stored_values.h"

namespace onmt {

// The moving average of the parameters that train, which validation and checkpoints use in their
// place. With average_decay 0 it holds nothing and does nothing.
class WeightAverage {
 public:
  // The parameters outlive this object.
  WeightAverage(const OptimizerOptions& options, const ParameterSet& parameters);

  // Starts from the parameters' values.
  void restart();
  // Call it when the values are the checkpoint's. They become the average, and the values become
  // those that were being trained, if the file has them.
  void read_state(const StoredValues& stored);
  // After the update with this number, from 1.
  void update(std::int64_t number);
  // Moves the parameters' values to other names, and puts the average under theirs.
  void add_state_to(TensorFileContent& content) const;

  // While one exists, the parameters hold the average. Their gradients must be zero.
  class InUse {
   public:
    explicit InUse(WeightAverage& average) : average_(average) { average_.swap(); }
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;
    ~InUse() { average_.swap(); }

   private:
    WeightAverage& average_;
  };

 private:
  // Allocates no tensor.
  void swap();

  OptimizerOptions options_;
  std::vector<const ops::Parameter*> trained_;
  std::vector<at::Tensor> averages_;
};

}  // namespace onmt
