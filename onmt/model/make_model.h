#pragma once

#include <memory>

#include "onmt/model/model.h"

namespace onmt {

// Its parameters have no values yet. The options have no contradiction.
std::unique_ptr<Model> make_model(const ModelSpec& options, BothSides<TokenId> vocabulary_sizes,
                                  at::ScalarType compute_type, at::Device device = at::kCPU);

}  // namespace onmt
