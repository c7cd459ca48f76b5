#pragma once

#include <cstdint>

#include "onmt/ops/parameter.h"

// The updates change a parameter's value and operand, and leave its gradient at zero.
namespace onmt::ops {

// Of a contiguous fp32 tensor. Not finite if an element is not.
double sum_of_squares(const at::Tensor& values);

struct AdamMoments {
  at::Tensor mean;  // Both fp32, of the parameter's shape.
  at::Tensor mean_square;
};

struct AdamStep {
  double rate = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::int64_t number = 1;    // Of this update, from 1.
  double gradient_scale = 1;  // For clipping.
};

void adam_update(const Parameter& parameter, const AdamMoments& moments, const AdamStep& step);

void sgd_update(const Parameter& parameter, double rate);

}  // namespace onmt::ops
