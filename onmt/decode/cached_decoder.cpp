#include "onmt/decode/cached_decoder.h"

#include <c10/core/GradMode.h>

#include <utility>

#include "onmt/device/upload.h"
#include "onmt/ops/linear.h"

namespace onmt {

CachedDecoder::CachedDecoder(const Transformer& model, const Sequences& source)
    : model_(model), source_ranges_(source.ranges) {
  const c10::NoGradGuard no_gradients;
  caches_ = model.start_caches(model.encode(source));
}

at::Tensor CachedDecoder::advance(std::span<const Extension> rows) {
  const c10::NoGradGuard no_gradients;
  std::vector<TokenId> tokens;
  std::vector<std::int32_t> parents;
  std::vector<ops::AttentionGroup> sentences;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    tokens.push_back(rows[row].token);
    parents.push_back(static_cast<std::int32_t>(rows[row].parent));
    if (row == 0 || rows[row].sentence != rows[row - 1].sentence) {
      sentences.push_back({.queries = {.begin = row}, .keys = source_ranges_[rows[row].sentence]});
    }
    ++sentences.back().queries.count;
  }
  const at::Tensor order = upload(parents, model_.parameters().device());
  for (LayerCache& cache : caches_) {
    if (cache.own_key_values.defined())
      cache.own_key_values = cache.own_key_values.index_select(0, order);
  }
  const at::Tensor hidden = model_.decode_next(tokens, std::move(sentences), caches_);
  return ops::linear(hidden, model_.output_layer()).log_softmax(1, at::kFloat).cpu();
}

}  // namespace onmt
