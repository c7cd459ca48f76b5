#pragma once

#include <cstdint>
#include <optional>

#include "data/file.h"
#include "data/text.h"
#include "onmt/recipe/common_options.h"
#include "onmt/recipe/device_options.h"

namespace onmt {

struct Recipe;

enum class LengthPenalty : std::uint8_t { none, average, wu };

struct SearchOptions {
  std::size_t beam_size = 5;  // 1 selects greedy search.
  LengthPenalty length_penalty = LengthPenalty::average;
  double alpha = 1;              // The penalty's exponent.
  std::size_t min_length = 0;    // Tokens before the end token may come.
  std::size_t max_length = 250;  // Tokens, the end token included.
  double max_length_ratio = 2;   // Of the source's tokens; 0 is no limit.
  std::size_t n_best = 1;        // At most beam_size.
  bool bans_unknown = false;
  std::size_t blocked_ngram = 0;  // Runs of this many tokens do not repeat, unless it is 0.
  std::vector<std::int32_t> unblocked_tokens;  // Runs with one of these ids may.
};

struct TranslateOptions {
  Path model;
  std::optional<Path> source;  // Unset is standard input.
  std::optional<Path> output;  // Unset is standard output.
  TextFormat source_format;
  std::optional<Tokens> source_prefix;  // Unset is the checkpoint's.
  std::optional<Tokens> source_suffix;
  Tokens named_transforms;  // By the user; the checkpoint decides.
  SearchOptions search;
  Tokens unblocked_tokens;  // For the search, once the vocabulary is known.
  bool replaces_unknown = false;
  std::optional<Path> phrase_table;
  std::optional<Path> references;
  bool writes_scores = false;
  bool is_verbose = false;
  bool reports_time = false;
  BatchLimit batch;
  DeviceOptions device;
};

// Checks the options against each other, and throws UsageError.
TranslateOptions translate_options(const Recipe& recipe);

}  // namespace onmt
