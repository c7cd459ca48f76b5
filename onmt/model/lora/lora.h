#pragma once

#include <cstdint>
#include <span>

#include "onmt/model/model.h"
#include "onmt/model/pass_memory.h"

// Low-rank adapters (LoRA): where they go in a model, what they add to a linear layer, and the
// memory that this takes. Model::embed applies those of the embeddings.

namespace onmt {

// Adds the adapters that `lora` asks for, to those of the model's weights that are in `chosen`.
// Throws UsageError if a kind of matrix that it names is not among them.
void add_adapters(Model& model, std::span<const ops::Parameter* const> chosen,
                  const LoraOptions& lora);

// As ops::linear, with the weight's adapters if it has any. `dropout` is that of the input's rows.
at::Tensor adapted_linear(const at::Tensor& input, const ops::Linear& layer,
                          const SequenceDropout& dropout);

// What adapted_linear keeps for the backward pass beyond what ops::linear does, for the adapter of
// `matrix` and an input of these rows and bytes. It is 0 if the run has no such adapter.
std::uint64_t adapter_bytes(const PassMemory& pass, LayerMatrix matrix, std::uint64_t rows,
                            std::uint64_t input_bytes);

}  // namespace onmt
