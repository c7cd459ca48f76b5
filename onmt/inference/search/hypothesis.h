#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/vocabulary.h"
#include "onmt/inference/search/search_options.h"

// What goes into the search for one sentence's translation, and what comes out, in token ids.
namespace onmt {

// A phrase that an output must have. See RequiredText, of which this is the form in token ids.
struct Constraint {
  std::vector<std::vector<TokenId>> forms;  // At least one, and none is empty.
  bool is_unique = false;
  bool is_ordered = false;
};
inline constexpr std::size_t kMostConstraints = 64;

struct SearchJob {
  std::vector<TokenId> source;  // Not empty.
  std::vector<TokenId> forced;  // Each output starts with these; length limits count from there.
  std::size_t given = 0;        // So many of them are certain, and cost nothing in the score.
  bool is_only_scored = false;  // The output is just the forced tokens, and only its score is new.
  std::uint64_t key = 0;        // All random draws for this job derive from it.
  const SearchOptions* options = nullptr;  // Required. They outlive the job.
  // Tokens that end an output as the end token does, unless they are forced. They outlive the job.
  std::span<const TokenId> other_ends;
  // An output lacks one of these only if it is cut off. The options must then be for a beam that is
  // neither sampled nor wide.
  std::vector<Constraint> constraints;
};

// A matrix [output tokens, source tokens] of attention weights, row by row.
struct AttentionMatrix {
  std::size_t columns = 0;
  std::vector<float> weights;

  [[nodiscard]] std::span<const float> row(std::size_t token) const {
    return std::span(weights).subspan(token * columns, columns);
  }
};

struct Hypothesis {
  std::vector<TokenId> tokens;  // Without the end token.
  double score = 0;             // The log-probability with the length and coverage penalties.
  bool reached_limit = false;   // It was cut off at the length limit, and has no end token.
  double log_probability = 0;
  double coverage_cost = 0;                // What the coverage penalty took from the score.
  std::vector<AttentionMatrix> attention;  // One for each view that the model was asked for.
};

}  // namespace onmt
