#pragma once

#include "onmt/model/sequences.h"
#include "onmt/ops/parameter.h"

// What low-rank adapters add to a pass.
namespace onmt {

// As ops::linear, with the weight's adapters if it has any. `dropout` is that of the input's rows.
at::Tensor adapted_linear(const at::Tensor& input, const ops::Linear& layer,
                          const SequenceDropout& dropout);

// What the adapter of a table adds to its rows `ids`: [ids, width], fp32.
at::Tensor adapted_rows(const ops::Adapter& adapter, const std::vector<TokenId>& ids, float scale);

}  // namespace onmt
