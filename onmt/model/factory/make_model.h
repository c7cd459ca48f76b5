#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "onmt/model/model.h"
#include "onmt/model/pass_memory.h"

// Builds a model and prepares it for training. This is the one place that knows all families.

namespace onmt {

// The spec has no contradiction. The parameters have no values yet; see ParameterSet::fill.
std::unique_ptr<Model> make_model(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
                                  at::ScalarType compute_type, at::Device device = at::kCPU);

// Predicts the most tensor memory that a pass through the model and its loss holds at once, beside
// the parameters. It errs a little high, and a test holds it to the allocator's count. Steps are
// cut into micro-batches by it, so another figure changes a run's results by rounding.
std::uint64_t pass_bytes(const PassMemory& pass, const MicroBatchShape& shape, PassKind kind);

// Adds the adapters, and chooses the parameters that train. Call it before they are filled. Throws
// UsageError for a pattern or a kind of adapter that finds nothing.
void make_trainable(Model& model, const TuningOptions& tuning = {});

// Whether a parameter's name starts with the pattern's parts, which stand between dots. A part is a
// range of numbers such as 4-5, a shell wildcard such as *_attention, or ** for any parts or none.
bool matches_pattern(std::string_view pattern, std::string_view name);

}  // namespace onmt
