#pragma once

#include <vector>

#include "onmt/decode/beam_search.h"
#include "onmt/model/transformer.h"

namespace onmt {

// Decodes one batch of sentences with a key/value cache. The source's keys and values are computed
// once, and a sentence's hypotheses share them.
class CachedDecoder final : public NextTokenModel {
 public:
  // The model outlives this object.
  CachedDecoder(const Transformer& model, const Sequences& source);

  at::Tensor advance(std::span<const Extension> rows) override;

 private:
  const Transformer& model_;
  std::vector<ops::RowRange> source_ranges_;
  std::vector<LayerCache> caches_;
};

}  // namespace onmt
