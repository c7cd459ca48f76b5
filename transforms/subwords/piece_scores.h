#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <string_view>

#include "data/base/random.h"
#include "data/base/text.h"

// Subword sampling for SentencePiece models. The library's own sampler draws from a generator that
// cannot be keyed, so its results could not be repeated.

namespace onmt {

// The ordinary pieces of a model, with their scores. Each `text` below must be a run of such
// pieces. A SentencePieceModel owns it; once it is filled, threads may share it.
class PieceScores {
 public:
  // A piece that is not usable is never given out, but may be merged into longer ones.
  void add(const std::string& piece, float score, bool is_usable);

  [[nodiscard]] bool is_usable(std::string_view piece) const;

  // For a unigram model: a segmentation's probability is its pieces' product to the power alpha.
  void sample_lattice(std::string_view text, double alpha, Random& random, Tokens& pieces) const;
  // How far the second best segmentation's log probability lies below the best's.
  [[nodiscard]] double lead_of_best(std::string_view text) const;

  // For a BPE model: each merge is dropped with probability alpha.
  void sample_merges(std::string_view text, double alpha, Random& random, Tokens& pieces) const;

 private:
  struct Entry {
    std::optional<float> score;  // Empty if the key is only the start of a piece.
    bool is_usable = false;
  };

  // Visits the length and score of each usable piece that `text` starts with.
  template <class Visit>
  void for_each_start(std::string_view text, const Visit& visit) const;

  absl::flat_hash_map<std::string, Entry> entries_;
};

}  // namespace onmt
