#pragma once

#include <memory>

#include "onmt/ops/parameter.h"

namespace onmt::ops {

// A linear layer for one pass through a recurrence, which applies it to a few rows many times. The
// weight's gradient is added for many steps in one product, not read and written at each.
class StepLinear {
 public:
  // The backward pass holds back about this many rows of inputs and gradients, and then a copy.
  static constexpr std::int64_t kGatheredRows = 512;

  explicit StepLinear(const Linear& layer);

  // As ops::linear.
  [[nodiscard]] at::Tensor operator()(const at::Tensor& input) const;

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
  at::Tensor anchor_;  // An input of every step, so its backward function runs after all of theirs.
};

}  // namespace onmt::ops
