#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/options/settings.h"

// How the translation of one sentence is searched for. search_options.cpp has each option's help.
namespace onmt {

enum class LengthPenalty : std::uint8_t { none, average, wu };
template <>
inline constexpr std::string_view kNames<LengthPenalty> = "none avg wu";

enum class CoveragePenalty : std::uint8_t { none, wu, summary };
template <>
inline constexpr std::string_view kNames<CoveragePenalty> = "none wu summary";

// How beam search keeps its hypotheses, and when it ends; see Beam.
enum class BeamRule : std::uint8_t { opennmt, transformers, transformers_early };
template <>
inline constexpr std::string_view kNames<BeamRule> = "opennmt transformers transformers-early";

// What minimum-Bayes-risk choice compares hypotheses by. The engine chooses, since it has the text.
enum class MbrUtility : std::uint8_t { none, chrf };
template <>
inline constexpr std::string_view kNames<MbrUtility> = "none chrf";

struct SamplingOptions {
  std::size_t top_k = 0;  // Only this many likeliest tokens can be drawn; 0 is all.
  double top_p = 1;
  double temperature = 1;  // Above 0.
  std::uint64_t seed = 0;

  bool operator==(const SamplingOptions&) const = default;
};

struct SearchOptions {
  std::size_t beam_size = 5;  // 1 selects greedy search.
  LengthPenalty length_penalty = LengthPenalty::average;
  double alpha = 1;              // The length penalty's exponent.
  std::size_t min_length = 0;    // Tokens before the end token may come; below max_length.
  std::size_t max_length = 250;  // Tokens, the end token included.
  double max_length_ratio = 2;   // Output tokens for each source token; 0 is no limit.
  std::size_t n_best = 1;        // At most beam_size.
  bool bans_unknown = false;
  std::size_t blocked_ngram = 0;  // No n-gram of this length may repeat; 0 is no such rule.
  std::vector<std::int32_t> unblocked_tokens;  // An n-gram with one of these ids may repeat.
  double repetition_penalty = 1;
  CoveragePenalty coverage_penalty = CoveragePenalty::none;
  double beta = 0;                          // The coverage penalty's weight.
  std::optional<SamplingOptions> sampling;  // If set, beam_size outputs are drawn independently.
  bool penalizes_stepwise = false;  // The coverage penalty also ranks unfinished hypotheses.
  double stopping_ratio = 0;        // Above 0, search ends by OpenNMT-py's rule for `ratio`.
  BeamRule beam_rule = BeamRule::opennmt;
  MbrUtility mbr = MbrUtility::none;

  // How many finished hypotheses the search looks for and returns.
  [[nodiscard]] std::size_t wanted_hypotheses() const {
    return mbr == MbrUtility::none ? n_best : beam_size;
  }

  // Whether beam search follows Transformers. Greedy search and sampling have only one way.
  [[nodiscard]] bool keeps_beam_full() const {
    return beam_rule != BeamRule::opennmt && beam_size > 1 && !sampling;
  }
};

std::vector<OptionSpec> search_rows();

// Throws UsageError for options that contradict each other. The caller fills in the unblocked
// tokens, which need the vocabulary, and the seed.
SearchOptions read_search_options(const Settings& settings);

// The seed option. If it is -1, a seed is drawn and logged.
std::uint64_t sampling_seed(const Settings& settings);

// Warns that each of `keys`, which are separated by spaces, has no effect if
// the user has set it to other than its default.
void warn_of_unused(const Settings& settings, std::string_view keys, std::string_view reason);

}  // namespace onmt
