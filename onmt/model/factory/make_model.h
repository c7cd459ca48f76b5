#pragma once

#include <cstdint>
#include <memory>

#include "onmt/model/model.h"
#include "onmt/model/pass_memory.h"

// The one place that knows all model families, and picks among them by a ModelSpec.

namespace onmt {

// The spec has no contradiction. The parameters have no values yet; see ParameterSet::fill.
std::unique_ptr<Model> make_model(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes,
                                  at::ScalarType compute_type, at::Device device = at::kCPU);

// Predicts the most tensor memory that a pass through the model and its loss holds at once, beside
// the parameters. It errs a little high, and a test holds it to the allocator's count. Steps are
// cut into micro-batches by it, so another figure changes a run's results by rounding.
std::uint64_t pass_bytes(const PassMemory& pass, const MicroBatchShape& shape, PassKind kind);

}  // namespace onmt
