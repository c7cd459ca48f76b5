#pragma once

#include "onmt/ops/base/backend.h"

// The reference back end, made of stock ATen operators under autograd. It has every op, and runs on
// any device and in any type.
namespace onmt::ops::reference {

// Each enters the ops of one source file, with their footprint, into the table.
void add_layer_ops(Backend& backend);
void add_attention_ops(Backend& backend);
void add_next_token_ops(Backend& backend);
void add_recurrent_ops(Backend& backend);
void add_training_ops(Backend& backend);

inline Backend make_backend() {
  Backend backend;
  add_layer_ops(backend);
  add_attention_ops(backend);
  add_next_token_ops(backend);
  add_recurrent_ops(backend);
  add_training_ops(backend);
  return backend;
}

// The reference ops that other source files build on.
std::unique_ptr<AttendedSource> attended_source(const at::Tensor& keys, const at::Tensor& values,
                                                std::span<const RowRange> sentences,
                                                const Parameter* score_weight);
at::Tensor linear(const at::Tensor& input, const Linear& layer);
// On the CPU, `input` is [rows, width]; elsewhere it may have any shape.
at::Tensor drop_out(const at::Tensor& input, const Dropout& dropout);

// LibTorch's dropout takes no key, so off the CPU a mask comes from the device's generator. This
// seeds the generator by micro-batch and site. Recomputing a layer then repeats its mask, but
// cutting the step into other micro-batches does not.
void reseed(at::Device device, const Dropout& dropout);

// Copies each shared head of keys and values for every head of queries: [rows, 3 * width].
at::Tensor with_unshared_heads(const at::Tensor& query_key_value, const AttentionLayout& layout);

}  // namespace onmt::ops::reference
