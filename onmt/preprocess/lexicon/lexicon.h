#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "data/batching.h"
#include "onmt/preprocess/preprocess.h"

// Which tokens translate which, learned from parallel text by IBM's model 2 with a fixed preference
// for the diagonal, as in fast_align (Dyer et al., 2013). It works on a model's tokens and not on
// words, so it serves languages without spaces too.
namespace onmt {

// The work for a pair is quadratic, so a lexicon leaves out pairs with a longer side.
inline constexpr std::size_t kLongestLexiconSide = 512;

// Pairs from all over the training corpora, up to about so many bytes of text. They are the same on
// every call.
EncodedPairs sample_training_pairs(const PreparedData& data, std::uint64_t bytes);

// It never changes, so threads may share it.
class Lexicon {
 public:
  struct Entry {
    TokenId source = 0;
    float probability = 0;  // Of the target token, given this source token.
  };

  // The result does not depend on the threads. Learning takes 8 bytes for each target token of the
  // pairs, and up to 2 KiB for each token of the target vocabulary.
  Lexicon(const EncodedPairs& pairs, const Vocabularies& vocabularies, std::size_t threads);

  // The source tokens that account for most of its occurrences, in no order.
  [[nodiscard]] std::span<const Entry> sources_of(TokenId target) const {
    return columns_[static_cast<std::size_t>(target)];
  }
  // For each target token, its share of all of them in the pairs.
  [[nodiscard]] const std::vector<float>& frequencies() const { return frequencies_; }

 private:
  std::vector<std::vector<Entry>> columns_;
  std::vector<float> frequencies_;
};

// Aligns pairs by a lexicon, of which it keeps only the likely entries. Threads may share it.
class TokenAligner {
 public:
  explicit TokenAligner(const Lexicon& lexicon);

  // Returns the numbers of a TokenLink for each target token that has one clear source token.
  [[nodiscard]] std::vector<std::int32_t> link_numbers(const EncodedPair& pair) const;

 private:
  absl::flat_hash_map<std::uint64_t, float> probabilities_;
  std::vector<float> frequencies_;
};

}  // namespace onmt
