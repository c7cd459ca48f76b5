#pragma once

#include <vector>

#include "data/storage/key_counter.h"
#include "data/vocabulary_file.h"
#include "onmt/preprocess/corpus.h"

namespace onmt {

struct RankedTokens {
  // By falling count, then by first appearance, without the special tokens.
  std::vector<VocabularyEntry> entries;
  std::uint64_t distinct = 0;  // Those past the limit included.
};

// Counts the tokens that the training corpora's pipelines give, exactly, whatever their number.
class TokenCounts {
 public:
  // Throws DataError if a corpus has no pair left.
  TokenCounts(const DataOptions& data, const std::vector<Corpus>& corpora);

  // The first `limit`, or all for 0. Once for each side; the source's has both if they are shared.
  RankedTokens rank(Side side, std::size_t limit);

 private:
  KeyCounter& counter(Side side) { return side == Side::source || is_shared_ ? source_ : target_; }
  void count(const Corpus& corpus, std::uint64_t sample_pairs);
  void list_unseen_pieces(const PipelineSettings& pipeline);

  bool is_shared_;
  std::size_t workers_;
  KeyCounter source_;
  KeyCounter target_;
  std::uint64_t blocks_counted_ = 0;
};

}  // namespace onmt
