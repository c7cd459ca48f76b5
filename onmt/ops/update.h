#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/parameter.h"
#include "onmt/ops/pending_sum.h"

// The updates change the parameters' values and operands, and leave their gradients at zero.
namespace onmt::ops {

// Of a contiguous fp32 tensor. Not finite if an element is not.
PendingSum sum_of_squares(const at::Tensor& values);

// A parameter that trains.
struct Trained {
  const Parameter* parameter = nullptr;
  at::Tensor mean;  // Adam's moments: both fp32, of the parameter's shape.
  at::Tensor mean_square;
};

struct AdamStep {
  double rate = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::int64_t number = 1;    // Of this update, from 1.
  double gradient_scale = 1;  // For clipping, and to undo loss scaling.
  double weight_decay = 0;
  bool decouples_decay = false;  // As in AdamW; else the decay goes through the moments.
};

// The parameters are on one device.
void adam_update(std::span<const Trained> all, const AdamStep& step);
// value = kept * value - rate * gradient.
void sgd_update(std::span<const Trained> all, double rate, double kept = 1);

}  // namespace onmt::ops
