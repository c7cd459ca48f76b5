#include "onmt/inference/search/search_options.h"

#include <algorithm>
#include <random>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/options/fields.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

Fields<SearchOptions> search_fields() {
  using namespace option_kinds;
  using Own = SearchOptions;
  // A .job file leaves out the options that are spelled like their default, so this spelling must
  // stay for an earlier release's job to resume.
  auto alpha = field("alpha", &Own::alpha, {.max = 10}, "Exponent of the length penalty.");
  alpha.option.fallback += ".0";
  return {
      field("beam_size", &Own::beam_size, {.min = 1, .max = 1024},
            "Hypotheses kept per sentence; 1 is greedy search. In sampling, the outputs drawn."),
      field("beam_rule", &Own::beam_rule,
            "opennmt ends a search when its best hypothesis ends. transformers searches as that "
            "library does, and does not count the start token in L; transformers-early is its "
            "early_stopping."),
      field("length_penalty", &Own::length_penalty,
            "What a hypothesis's log-probability is divided by, with L its tokens plus one: 1 for "
            "none, L^alpha for avg, and ((5 + L) / 6)^alpha for wu."),
      alpha,
      field("coverage_penalty", &Own::coverage_penalty,
            "With c the total attention that a source token got, a finished hypothesis loses "
            "beta times the sum of -log min(c, 1) for wu, or of max(c - 1, 0) for summary."),
      field("beta", &Own::beta, {.max = 1000}, "Weight of the coverage penalty."),
      field("stepwise_penalty", &Own::penalizes_stepwise,
            "Apply the coverage penalty at every step, and before the length penalty."),
      field(
          "ratio", &Own::stopping_ratio, {.min = -1000, .max = 1000},
          "If above 0, search goes on after its best hypothesis has ended, while one of this times "
          "the source's length could still beat it, as in OpenNMT-py."),
      field("min_length", &Own::min_length, "Fewest tokens before the end token."),
      field("max_length", &Own::max_length, kPositive,
            "Most tokens in a translation, the end token included."),
      field("max_length_ratio", &Own::max_length_ratio,
            "Also stop at this times the sentence's source tokens, plus 5; 0 is no such limit."),
      field("ban_unk_token", &Own::bans_unknown, "Never output the unknown word."),
      field("block_ngram_repeat", &Own::blocked_ngram, {.max = 1000},
            "Never repeat a run of this many tokens; 0 is no such rule."),
      words("ignore_when_blocking", "Runs with one of these tokens may be repeated."),
      field("repetition_penalty", &Own::repetition_penalty, {.max = 100, .includes_min = false},
            "The logit of a token that a hypothesis has is divided by this, or multiplied if it is "
            "negative."),
      integer("random_sampling_topk", "0", kOrMinusOne,
              "Sample among this many likeliest tokens; -1 is all. If this and "
              "random_sampling_topp are 0, there is no sampling."),
      real("random_sampling_topp", "0", kShare,
           "Sample among the fewest likeliest tokens that have this probability."),
      real("random_sampling_temp", "1.0", {.max = 1000},
           "Log-probabilities are divided by it before sampling; 0 takes the likeliest token."),
      integer("seed", "-1", {.min = -1, .max = 0x1p53},
              "The seed for sampling; -1 draws one, which is logged."),
      field("mbr", &Own::mbr,
            "Minimum Bayes risk: rank the beam_size hypotheses or samples by their mean chrF "
            "against the others, and not by their score."),
  };
}

std::optional<SamplingOptions> sampling_options(const Settings& settings) {
  const std::int64_t top_k = settings.integer("random_sampling_topk");
  const double top_p = settings.real("random_sampling_topp");
  const double temperature = settings.real("random_sampling_temp");
  if (top_k == 0 && top_p == 0) {
    warn_of_unused(settings, "random_sampling_temp",
                   "without random_sampling_topk or random_sampling_topp");
    return std::nullopt;
  }
  if (!settings.is_given("beam_size") && !settings.is_given("n_best") &&
      settings.text("mbr") == "none")
    log::info("Each output is the likeliest of 5 samples; -beam_size 1 gives plain samples");
  if (temperature == 0) return SamplingOptions{.top_k = 1};
  return SamplingOptions{.top_k = static_cast<std::size_t>(std::max<std::int64_t>(top_k, 0)),
                         .top_p = top_p == 0 ? 1 : top_p,
                         .temperature = temperature};
}

}  // namespace

std::vector<OptionSpec> search_rows() {
  return search_fields().options();
}

SearchOptions read_search_options(const Settings& settings) {
  SearchOptions search = search_fields().read(settings);
  search.n_best = settings.count("n_best");  // Its row is among those of the output.
  search.sampling = sampling_options(settings);
  if (search.n_best > search.beam_size) {
    throw UsageError(
        fmt::format("n_best {} must be at most beam_size {}", search.n_best, search.beam_size));
  }
  if (search.min_length >= search.max_length) {
    throw UsageError(fmt::format("min_length {} must be below max_length {}", search.min_length,
                                 search.max_length));
  }
  if (search.blocked_ngram == 0)
    warn_of_unused(settings, "ignore_when_blocking", "while block_ngram_repeat is 0");
  if (search.coverage_penalty == CoveragePenalty::none)
    warn_of_unused(settings, "beta", "without a coverage_penalty");
  if (search.beta == 0) {
    warn_of_unused(settings, "coverage_penalty", "while beta is 0");
    search.coverage_penalty = CoveragePenalty::none;
  }
  if (search.coverage_penalty == CoveragePenalty::none) {
    warn_of_unused(settings, "stepwise_penalty", "without a coverage penalty");
    search.penalizes_stepwise = false;
  }
  if (search.beam_size == 1)
    warn_of_unused(settings, "mbr", "while beam_size is 1, which leaves nothing to choose from");
  if (search.keeps_beam_full()) warn_of_unused(settings, "ratio", "unless beam_rule is opennmt");
  if (search.sampling) {
    warn_of_unused(settings, "stepwise_penalty ratio", "in sampling");
    search.penalizes_stepwise = false;
  }
  return search;
}

std::uint64_t sampling_seed(const Settings& settings) {
  if (settings.integer("seed") >= 0) return settings.count("seed");
  const std::uint64_t seed = std::random_device()();
  log::info("Sampling with -seed {}", seed);
  return seed;
}

void warn_of_unused(const Settings& settings, std::string_view keys, std::string_view reason) {
  for_each_token(keys, [&](std::string_view key) {
    if (!settings.is_given(key) || mean_the_same(settings.words(key), {settings.fallback(key)}))
      return;
    log::warning("{} has no effect {}", key, reason);
  });
}

}  // namespace onmt
