#pragma once

#include <span>

#include "onmt/ops/base/backend.h"
#include "onmt/ops/cuda/kernels/kernels.h"

// The CUDA back end. The files in this folder make the ops' tensors, launch the kernels in
// `kernels`, and record their backward functions. Matrix products go to cuBLAS through LibTorch.
// None of it needs CUDA's headers, so the tests run the same code on an emulated card.
namespace onmt::ops::cuda {

// Each enters the ops of one source file, with their footprint, into the table.
void add_layer_ops(Backend& backend);
void add_linear_ops(Backend& backend);
void add_attention_ops(Backend& backend);
void add_decoding_ops(Backend& backend);
void add_recurrent_ops(Backend& backend);
void add_training_ops(Backend& backend);

// It lacks cached_attention_weights, cached_ssru, attended_source, sum_of_squares and sgd_update,
// for which LibTorch's own kernels serve.
Backend make_backend();

// Queues a kernel after the device's other work. It throws if the kernel cannot be launched.
using Launcher = void (*)(const Kernel&);
void set_launcher(Launcher launcher);

// A kernel without blocks is left out.
void launch(const Kernel& kernel);

// Arguments for kernels. A tensor may be freed once its kernel is queued, since the allocator hands
// its memory only to later work.

// `tensor` is on the device and has contiguous rows. A vector becomes one row, and an undefined
// tensor or a null parameter becomes a matrix that does not exist.
Matrix view(const at::Tensor& tensor);
Matrix view_of(const Parameter* parameter);
// Null unless the parameter trains.
float* gradient_of(const Parameter* parameter);
// The layout's groups as Attend takes them. They are uploaded at their first use.
at::Tensor groups_on(at::Device device, const AttentionLayout& layout);
// `table` is null, or is the table for the layout's buckets.
PositionBiases biases_of(const AttentionLayout& layout, const Parameter* table);
// It uploads the keys at their first use, and lasts as long as they do.
Mask mask_of(const Dropout& dropout, at::Device device);

inline const std::int32_t* indices_in(const at::Tensor& tensor) {
  return tensor.const_data_ptr<std::int32_t>();
}

// A contiguous tensor on the device of `other`, with unspecified content.
at::Tensor empty_beside(const at::Tensor& other, at::IntArrayRef shape, at::ScalarType type);

// The passes of a linear layer, outside autograd, for the ops that contain one.

// The matrix detached, contiguous and in that type. It is copied only if it must be.
at::Tensor cast(const at::Tensor& matrix, at::ScalarType type);

// input x transpose(weight) without the bias: [rows, vocabulary]. Its rows are aligned for tensor
// cores, so there may be gaps between them.
at::Tensor unbiased_logits(const at::Tensor& input, const Linear& layer);
// The backward pass of that and of the bias, from a gradient in the same layout.
void pass_back_logits(const at::Tensor& input_gradient, const at::Tensor& gradient,
                      const at::Tensor& input, const Linear& layer);

}  // namespace onmt::ops::cuda
