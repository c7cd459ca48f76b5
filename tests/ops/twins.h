#pragma once

#include <ATen/core/Tensor.h>

#include <deque>
#include <functional>
#include <vector>

#include "onmt/ops/base/parameter.h"
#include "onmt/ops/base/types.h"

// Compares each op on the CPU back end, and on the test device, with its reference form.
namespace onmt::test {

// Makes an op's random inputs, the same ones in every run, and collects their gradients.
class OpInputs {
 public:
  explicit OpInputs(at::ScalarType type, at::Device device = at::kCPU, bool drops = true);

  [[nodiscard]] at::ScalarType type() const { return type_; }  // The compute type.

  [[nodiscard]] at::Tensor random(at::IntArrayRef shape) const;
  // The rate is 0 where results could not be compared, since LibTorch draws other masks on a GPU.
  [[nodiscard]] ops::Dropout dropout(double rate, std::int64_t rows) const;
  at::Tensor activation(std::int64_t rows, std::int64_t columns, at::ScalarType type);
  const ops::Parameter* parameter(at::IntArrayRef shape);
  ops::Linear layer(std::int64_t out, std::int64_t in, bool has_bias);

  // Runs the backward pass from a random gradient, and returns the output.
  static at::Tensor differentiate(const at::Tensor& output);

  [[nodiscard]] std::vector<at::Tensor> gradients() const;

 private:
  at::ScalarType type_;
  at::Device device_;
  bool drops_;
  std::vector<at::Tensor> activations_;
  std::deque<ops::Parameter> parameters_;
};

ops::Dropout keyed_dropout(double rate, std::int64_t rows);

// Runs `body` once for each SIMD instruction set that this machine and this build have.
void for_each_instruction_set(const std::function<void()>& body);

// Runs `op` in its reference form, then on the CPU back end under each instruction set of this
// machine, in fp32 and bf16, and checks that its result and all gradients agree. Then it compares
// the test device with the CPU, in fp16 too: its reference form, and the CUDA back end. The latter
// must have the CPU's dropout masks, unless it has no kernel for the case.
void check_twins(const std::function<at::Tensor(OpInputs&)>& op, bool has_cuda_kernel = true);

}  // namespace onmt::test
