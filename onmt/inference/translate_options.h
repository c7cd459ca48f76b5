#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "data/base/file.h"
#include "data/base/text.h"
#include "onmt/options/common_options.h"
#include "onmt/runtime/device_options.h"
#include "data/options/enum_names.h"

namespace onmt {

struct Recipe;

enum class LengthPenalty : std::uint8_t { none, average, wu };
template <>
inline constexpr std::string_view kNames<LengthPenalty> = "none avg wu";

enum class CoveragePenalty : std::uint8_t { none, wu, summary };
template <>
inline constexpr std::string_view kNames<CoveragePenalty> = "none wu summary";

enum class OnLongLine : std::uint8_t { split, crop, refuse };
template <>
inline constexpr std::string_view kNames<OnLongLine> = "split crop refuse";

struct SamplingOptions {
  std::size_t top_k = 0;  // 0 is no cut.
  double top_p = 1;
  double temperature = 1;  // Above 0.
};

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
  double repetition_penalty = 1;
  CoveragePenalty coverage_penalty = CoveragePenalty::none;
  double beta = 0;                          // The weight of that.
  std::optional<SamplingOptions> sampling;  // Then beam_size outputs are drawn independently.
  bool averages_probabilities = false;      // In an ensemble; else their logarithms.
};

struct AlignmentOptions {
  std::optional<std::int64_t> layer;  // Negative counts from the end.
  std::int64_t heads = 0;             // The first so many; 0 is all.
  bool is_of_reference = false;
};

// What a line's entry in `tgt` is for.
enum class TargetUse : std::uint8_t { reference, prefix, scored_alone };

// What is done with each line around the search.
struct LineOptions {
  std::size_t max_input_length = 200;  // Tokens; 0 is no limit.
  OnLongLine on_long_line = OnLongLine::split;
  TargetUse target_use = TargetUse::reference;
  bool forces_target_tags = false;  // The pipeline's target prefix starts each translation.
  bool replaces_unknown = false;
  std::optional<AlignmentOptions> alignment;
  bool shows_attention = false;
  bool shows_alignment = false;
  std::uint64_t seed = 0;  // For sampling.
};

// The index-th of `count` runs of lines, from 1.
struct InputPart {
  std::uint64_t index = 1;
  std::uint64_t count = 1;
};

struct TranslateOptions {
  std::vector<Path> models;
  std::optional<Path> base_model;
  std::optional<Path> source;  // Unset is standard input.
  std::optional<Path> output;  // Unset is standard output.
  std::optional<Path> targets;
  TextFormat source_format;
  InputPart part;
  bool resumes = false;
  // The options that decide the output, as given; a resumed job must have the same.
  std::map<std::string, Tokens> deciding;
  std::optional<Tokens> source_prefix;  // Unset is the checkpoint's.
  std::optional<Tokens> source_suffix;
  std::optional<Tokens> target_prefix;
  Tokens named_transforms;  // By the user; the checkpoint decides.
  SearchOptions search;
  Tokens unblocked_tokens;  // For the search, once the vocabulary is known.
  LineOptions lines;
  std::optional<Path> phrase_table;
  bool writes_json = false;
  bool writes_scores = false;
  bool writes_alignments = false;
  bool is_verbose = false;
  bool reports_time = false;
  BatchLimit batch;
  DeviceOptions device;

  [[nodiscard]] std::size_t output_lines_per_line() const {
    return writes_json || lines.target_use == TargetUse::scored_alone ? 1 : search.n_best;
  }
};

// Checks the options against each other, and throws UsageError.
TranslateOptions translate_options(const Recipe& recipe);

}  // namespace onmt
