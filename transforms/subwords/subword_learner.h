#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "transforms/subwords/subword_model.h"

// Learns subword models from text: a SentencePiece model, or a file of BPE merges.

namespace onmt {

// Learns a SentencePiece model of type BPE, with byte fallback and no Unicode normalisation,
// so any text survives encoding and decoding. An unset `size` is chosen to suit the amount of text.
// The model is smaller than asked if the text has too few pieces. The result is deterministic.
// Each of `whole_tokens` is one piece wherever it stands.
SharedSubwordModel learn_subword_model(const std::vector<std::string>& sentences,
                                       std::optional<int> size, const Tokens& whole_tokens = {});

// The most pieces that such a model needs before its first merge.
int unmerged_pieces(const std::vector<std::string>& sentences);

// SentencePiece passes over a longer sentence.
inline constexpr std::size_t kMaxLearnedSentenceBytes = 16384;

using WordCounts = absl::flat_hash_map<std::string, std::int64_t>;  // No word is empty.

struct LearnedMerges {
  std::string text;  // A merge file of version 0.2.
  std::size_t count = 0;
};

// Does as subword-nmt's learn_bpe: merges the most frequent pair of symbols, and among equally
// frequent pairs the one that sorts last, until there are `most` merges or no pair occurs twice.
// BpeModel::SplitOptions explains `follows_tokenizer`.
LearnedMerges learn_merges(const WordCounts& words, std::size_t most, bool follows_tokenizer);

}  // namespace onmt
