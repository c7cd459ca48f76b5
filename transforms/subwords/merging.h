#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "data/base/random.h"

// Byte-pair encoding, for merge files and for sampling from SentencePiece's BPE models.
namespace onmt {

struct Dropout {
  double probability = 0;
  Random* random = nullptr;  // Null drops nothing.
};

enum class MergeStyle : std::uint8_t {
  // Each round makes the best merge wherever it can. A dropped merge gets a new chance next round.
  subword_nmt,
  // Makes one merge at a time, and never tries a dropped merge again.
  sentencepiece,
};

// The rank of merging two neighbours, lowest first; nothing if they do not merge.
using MergeRank = std::function<std::optional<double>(std::string_view, std::string_view)>;

// Merges neighbours until no pair has a rank. The symbols must lie end to end in one string, and
// so do those returned. It takes O(n log n) time.
std::vector<std::string_view> merge_symbols(std::vector<std::string_view> symbols,
                                            const MergeRank& rank, MergeStyle style,
                                            Dropout dropout);

}  // namespace onmt
