#pragma once

#include <cstdint>
#include <optional>

#include "onmt/inference/search/search_options.h"

// What an engine does with each line before and after the search: long lines, given targets,
// unknown words and alignments.
namespace onmt {

enum class OnLongLine : std::uint8_t { split, crop, refuse };
template <>
inline constexpr std::string_view kNames<OnLongLine> = "split crop refuse";

// Which attention aligns the tokens.
struct AlignmentOptions {
  std::optional<std::int64_t> layer;  // Of the decoder; negative counts from the end.
  std::int64_t heads = 0;             // This many first heads are averaged; 0 is all.
  bool is_of_reference = false;       // The output shows the reference's alignment.
};

// What a request's target is: a reference that is scored beside the translation, the start that
// the translation must have, or a translation that is scored instead of searching for one.
enum class TargetUse : std::uint8_t { reference, prefix, scored_alone };

struct LineOptions {
  std::size_t max_input_length = 200;  // Tokens; 0 is no limit.
  OnLongLine on_long_line = OnLongLine::split;
  TargetUse target_use = TargetUse::reference;
  bool forces_target_tags = false;  // The pipeline's target prefix starts each translation.
  bool replaces_unknown = false;
  std::optional<AlignmentOptions> alignment;
  // These add a table of attention weights to each response.
  bool shows_attention = false;
  bool shows_alignment = false;
};

// These options stand in three places of the help.
std::vector<OptionSpec> long_line_rows();
std::vector<OptionSpec> target_rows();
std::vector<OptionSpec> attention_rows();

// Throws UsageError for options that contradict each other.
LineOptions read_line_options(const Settings& settings, const SearchOptions& search);

}  // namespace onmt
