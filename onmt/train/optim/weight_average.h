#pragma once

#include <vector>

#include "onmt/model/parameter_set.h"
#include "onmt/train/optim/optimizer_options.h"

// The moving average of the weights, which validation and checkpoints use in their place.
namespace onmt {

// With a decay of 0 it holds nothing and does nothing. The Learner owns it, and only the training
// thread calls it.
class WeightAverage {
 public:
  // The parameters outlive this object.
  WeightAverage(const WeightAverageOptions& options, const ParameterSet& parameters);

  // Sets the average to the parameters' current values.
  void restart();
  // Call it after the update with this number, from 1.
  void update(std::int64_t number);

  // The parameters that train, and the average of each; none of the latter if the decay is 0.
  [[nodiscard]] const std::vector<const ops::Parameter*>& trained() const { return trained_; }
  [[nodiscard]] const std::vector<at::Tensor>& averages() const { return averages_; }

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
  // Exchanges the values and their averages without allocating a tensor.
  void swap();

  WeightAverageOptions options_;
  std::vector<const ops::Parameter*> trained_;
  std::vector<at::Tensor> averages_;
};

}  // namespace onmt
