#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "data/vocabulary.h"
#include "onmt/preprocess/corpus.h"

// Measures the corpora for the report: lengths, vocabulary coverage, dropped pairs, and the overlap
// of validation with training.
namespace onmt {

// A larger corpus is surveyed on a sample of this many pairs.
inline constexpr std::uint64_t kSurveyPairs = 100000;

struct SideSurvey {
  // Lengths are in tokens after the transforms. Pairs that only filtertoolong drops are included.
  std::map<std::size_t, std::uint64_t> pairs_by_length;
  std::uint64_t tokens = 0;  // This and the next count only the pairs that are kept.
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
  std::uint64_t truncated = 0;  // How many of the kept pairs were cut short.
  BothSides<SideSurvey> sides;

  [[nodiscard]] std::uint64_t kept() const;
  [[nodiscard]] double share_too_long() const;
};

Survey survey_corpus(const Corpus& corpus, const Vocabularies& vocabularies, std::size_t threads);

// Validation pairs that occur in the stored text of the corpora that are trained on.
struct Overlap {
  std::uint64_t checked = 0;  // A sample, if the validation set is very large.
  std::uint64_t same_pair = 0;
  std::uint64_t same_source = 0;     // Validation pairs whose source occurs, with any target.
  std::vector<std::uint64_t> lines;  // The lines of the first few that count as same_pair.
};

// Reads all training corpora in full. Returns nothing if there is no validation corpus.
std::optional<Overlap> find_overlap(const std::vector<Corpus>& corpora, std::size_t threads);

}  // namespace onmt
