#include "onmt/preprocess/pair_encoder.h"

namespace onmt {

void PairEncoder::encode(std::span<const TextPair> pairs, std::optional<std::uint64_t> training_key,
                         const IdsVisitor& visit) {
  TokenPair tokens;
  for (const TextPair& pair : pairs) {
    if (const auto reason = pipeline_.apply(pair, tokens, training_key); !reason.empty()) {
      visit({.line = pair.line}, reason);
      continue;
    }
    visit({.source = pipeline_.source_ids(tokens.source, vocabularies_.source),
           .target = vocabularies_.target.encode(tokens.target),
           .line = pair.line},
          "");
  }
}

}  // namespace onmt
