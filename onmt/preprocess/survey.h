#pragma once

#include <cstdint>
#include <map>

#include "data/vocabulary.h"
#include "onmt/preprocess/corpus.h"

namespace onmt {

// A corpus of up to so many pairs is surveyed whole.
inline constexpr std::uint64_t kSurveyPairs = 100000;

struct SideSurvey {
  // In tokens after the transforms, with the pairs that only filtertoolong drops.
  std::map<std::size_t, std::uint64_t> pairs_by_length;
  std::uint64_t tokens = 0;  // Of the pairs that are kept.
  std::uint64_t unknown_tokens = 0;

  // The least length that so many percent of the pairs do not exceed; 0 if there are none.
  [[nodiscard]] std::size_t percentile(std::uint64_t percent) const;
  [[nodiscard]] std::uint64_t pairs_up_to(std::size_t length) const;
  // The share of the tokens that the vocabulary has.
  [[nodiscard]] double coverage() const;
};

// What the transforms, apart from token noise, make of blocks from all over a corpus.
struct Survey {
  std::uint64_t pairs = 0;
  DropCounts dropped;
  std::uint64_t truncated = 0;  // Of the pairs that are kept.
  BothSides<SideSurvey> sides;

  [[nodiscard]] std::uint64_t kept() const;
  [[nodiscard]] double share_too_long() const;
};

Survey survey_corpus(const Corpus& corpus, const Vocabularies& vocabularies, std::size_t threads);

}  // namespace onmt
