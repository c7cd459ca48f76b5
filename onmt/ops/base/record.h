#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <functional>
#include <utility>

#include "onmt/ops/base/parameter.h"

// Links ops that compute their own gradients into LibTorch's autograd, which then only orders their
// backward functions.
namespace onmt::ops {

// An op's activations, or their gradients. Unused places are undefined.
using Operands = std::array<at::Tensor, 3>;

// Takes the output's gradient, which is contiguous and must not be changed. Adds to the gradients
// of the op's parameters and returns those of its inputs. It runs once, and is then destroyed.
using Backward = std::function<Operands(const at::Tensor& output_gradient)>;

// The two halves of `record`, for an op whose backward function is costly to make. The first
// returns whether gradients are enabled.
bool begins_recording();
at::Tensor link_backward(const at::Tensor& output, const Operands& inputs, bool trains_parameters,
                         Backward backward);

// Links an output that was computed outside autograd to its inputs, and returns an alias of it.
// With `trains_parameters` the link is made even if no input needs a gradient, as when all earlier
// layers are frozen. Throws Interrupted after a stop signal, and so does the backward pass.
// Without gradients it returns the output itself, and allocates nothing.
template <class Function>
at::Tensor record(const at::Tensor& output, const Operands& inputs, bool trains_parameters,
                  Function backward) {
  if (!begins_recording()) return output;
  return link_backward(output, inputs, trains_parameters, std::move(backward));
}

// The same for an op with two outputs. Its backward function also gets the gradient of `second`,
// which is undefined if that was not used.
std::pair<at::Tensor, at::Tensor> record_pair(
    const at::Tensor& first, const at::Tensor& second, const Operands& inputs,
    bool trains_parameters,
    std::function<Operands(const at::Tensor& of_first, const at::Tensor& of_second)> backward);

// Activation checkpointing: returns function(inputs), and keeps only the inputs for the backward
// pass, which runs the function again. So the function must give the same result each time, and own
// or outlive all that it uses. Its parameters get their gradients even if no input needs one.
at::Tensor recomputed(const Operands& inputs, std::function<at::Tensor(const Operands&)> function);

// A parameter's value or compute weight as an input of stock ATen operators. The gradient that
// autograd computes for it is added to the parameter's.
at::Tensor tracked_value(const Parameter& parameter);
at::Tensor tracked_compute_weight(const Parameter& parameter);

// Call it after a backward pass has thrown: autograd keeps that pass's waiting tasks, and through
// them its activations, until the next one starts.
void forget_failed_backward();

}  // namespace onmt::ops
