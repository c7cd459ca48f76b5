#pragma once

#include "onmt/model/model.h"
#include "onmt/model/pass_memory.h"

// The Transformer family: its cases of make_model and pass_bytes.

namespace onmt {

// A language model reads at most so many tokens of its prompts at once.
inline constexpr std::size_t kPromptRows = 256;

std::unique_ptr<Model> make_transformer(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
                                        at::ScalarType compute_type, at::Device device);
std::uint64_t transformer_pass_bytes(const PassMemory& pass, const MicroBatchShape& pairs,
                                     PassKind kind);

}  // namespace onmt
