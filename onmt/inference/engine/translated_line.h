#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "data/base/text.h"

// What goes into the translator for one line, and what comes out.
namespace onmt {

struct InputLine {
  std::uint64_t number = 0;  // In the whole input, from 1.
  std::string text;
  std::string target;         // Its line of tgt, if there is one.
  bool was_too_long = false;  // For the reader, so the text is gone.
  bool target_was_too_long = false;
};

struct Translation {
  std::string text;
  Tokens tokens;  // The model's, without the end token.
  double score = 0;
  double log_probability = 0;
  double coverage_cost = 0;
  bool reached_limit = false;
  // Source and target positions, one pair for each of the model's target tokens, in order.
  std::vector<std::pair<std::size_t, std::size_t>> alignment;
};

enum class LineFate : std::uint8_t { whole, split, cropped, too_long, out_of_memory };

struct TranslatedLine {
  LineFate fate = LineFate::whole;
  std::size_t parts = 0;  // That went to the model; 0 if the line is blank.
  Tokens source_tokens;
  std::size_t unknown_source_tokens = 0;
  // Up to n_best, best first. A blank line has that many blank ones, and one that failed has none.
  std::vector<Translation> translations;
  std::optional<Translation> reference;       // Unless a side is blank or the pair is too long.
  std::vector<std::string> attention_tables;  // Lines for the log, of the best translation.

  [[nodiscard]] bool has_failed() const { return fate >= LineFate::too_long; }
};

}  // namespace onmt
