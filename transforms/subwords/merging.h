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
  // Each round makes the best merge wherever it can, and a dropped one gets a new chance in the
  // next.
  subword_nmt,
  // One merge at a time, and a dropped one is lost.
  sentencepiece,
};

// The rank of merging two neighbours, lowest first; nothing if they do not merge.
using MergeRank = std::function<std::optional<double>(std::string_view, std::string_view)>;

// The symbols lie end to end in one string, and so do those returned. The time is n log n.
std::vector<std::string_view> merge_symbols(std::vector<std::string_view> symbols,
                                            const MergeRank& rank, MergeStyle style,
                                            Dropout dropout);

}  // namespace onmt
