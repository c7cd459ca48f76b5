#include "onmt/preprocess/corpus.h"

#include "data/base/checksum.h"
#include "data/base/random.h"

namespace onmt {

std::optional<std::uint64_t> Corpus::training_key(std::uint64_t seed, std::uint64_t pass) const {
  if (options.is_validation()) return std::nullopt;
  return derive_key(seed, RandomUse::transforms, {checksum(options.name), pass});
}

std::vector<const Corpus*> validation_corpora(const std::vector<Corpus>& corpora) {
  std::vector<const Corpus*> found;
  for (const Corpus& corpus : corpora) {
    if (corpus.options.is_validation())
      found.insert(corpus.options.name == kValidCorpus ? found.begin() : found.end(), &corpus);
  }
  return found;
}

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
