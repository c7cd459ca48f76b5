#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/vocabulary.h"

// What goes into the search of one sentence, and what comes out.
namespace onmt {

struct SearchJob {
  std::vector<TokenId> source;  // Not empty.
  std::vector<TokenId> forced;  // Each output starts with these; length limits count from there.
  bool is_only_scored = false;  // The output ends after them.
  std::uint64_t key = 0;        // For sampling.
};

// [output tokens, source tokens].
struct AttentionMatrix {
  std::size_t columns = 0;
  std::vector<float> weights;

  [[nodiscard]] std::span<const float> row(std::size_t token) const {
    return std::span(weights).subspan(token * columns, columns);
  }
};

struct Hypothesis {
  std::vector<TokenId> tokens;  // Without the end token.
  double score = 0;             // With the length and coverage penalties.
  bool reached_limit = false;   // It was cut off, and has no end token.
  double log_probability = 0;
  double coverage_cost = 0;                // What the score has lost for that.
  std::vector<AttentionMatrix> attention;  // For each view that the model gives.
};

}  // namespace onmt
