#include "onmt/metrics/score_report.h"

#include <fmt/ranges.h>

#include <functional>

#include "data/base/json.h"
#include "onmt/log/log.h"
#include "onmt/metrics/bootstrap.h"

namespace onmt {
namespace {

struct ReportedMetric {
  const char* key = nullptr;
  double (SystemCounts::*score)() const = nullptr;
  std::string settings;  // Its own part of the signature.

  [[nodiscard]] double of(const SystemCounts& counts) const { return std::invoke(score, counts); }
  [[nodiscard]] std::vector<double> of_resamples(const CountedSystem& system) const {
    std::vector<double> scores;
    scores.reserve(system.resampled.size());
    for (const SystemCounts& counts : system.resampled) scores.push_back(of(counts));
    return scores;
  }
};

std::vector<ReportedMetric> reported_metrics(const ScoreOptions& options) {
  const std::string_view casing = options.lowercase ? "lc" : "mixed";
  const auto chrf_settings = [&](int words) {
    return fmt::format("case:{}|eff:yes|nc:6|nw:{}|space:no", casing, words);
  };
  std::vector<ReportedMetric> metrics{
      {"bleu", &SystemCounts::bleu,
       fmt::format("case:{}|eff:no|tok:{}|smooth:exp", casing, name_of(options.tokenizer))},
      {"chrf", &SystemCounts::chrf, chrf_settings(0)},
      {"chrf_plus_plus", &SystemCounts::chrf_plus_plus, chrf_settings(2)}};
  if (options.gives_ter)
    metrics.push_back({"ter", &SystemCounts::ter, "case:lc|tok:tercom|norm:no|punct:yes|asian:no"});
  return metrics;
}

// The version is that of the sacreBLEU which scripts/check-scores compares with.
std::string signature_of(const ReportedMetric& metric, const ScoreOptions& options) {
  return fmt::format(
      "nrefs:{}|{}{}|version:2.6.0", options.references.size(),
      options.resamples ? fmt::format("bs:{}|seed:{}|", kResamples, kResamplingSeed) : "",
      metric.settings);
}

void warn_of_missing_spaces(const TranslationCounts& counts, const ScoreOptions& options) {
  if (!counts.lacks_spaces()) return;
  const std::string references = options.references.size() == 1
                                     ? options.references[0].string()
                                     : std::string("The references' text");
  if (options.tokenizer == BleuTokenizer::v13a || options.tokenizer == BleuTokenizer::none) {
    log::warning(
        "{} is mostly Chinese or Japanese without spaces, which bleu_tokenizer {} does not cut "
        "into words, so BLEU means little; use zh for Chinese or char for Japanese",
        references, name_of(options.tokenizer));
  }
  if (options.gives_ter) {
    log::warning(
        "{} is mostly Chinese or Japanese without spaces, so TER means little; cut all files into "
        "words first",
        references);
  }
}

nlohmann::ordered_json p_values(const CountedSystem& first, const CountedSystem& system,
                                std::span<const ReportedMetric> metrics) {
  nlohmann::ordered_json values;
  std::vector<std::string_view> tied;
  for (const ReportedMetric& metric : metrics) {
    const std::vector<double> theirs = metric.of_resamples(first);
    const std::vector<double> own = metric.of_resamples(system);
    values[metric.key] =
        paired_p_value(theirs, own, metric.of(system.total) - metric.of(first.total));
    if (own == theirs) tied.emplace_back(metric.key);
  }
  if (!tied.empty()) {
    log::warning(
        "{} and {} have the same {} on every resample. The p-value is then 0.001, as in sacreBLEU, "
        "but shows no difference",
        first.name, system.name, fmt::join(tied, ", "));
  }
  return values;
}

}  // namespace

std::string report_scores(std::span<const CountedSystem> systems, const ScoreOptions& options) {
  warn_of_missing_spaces(systems[0].total.basic, options);
  const std::vector<ReportedMetric> metrics = reported_metrics(options);
  std::string lines;
  for (const CountedSystem& system : systems) {
    const TranslationCounts& counts = system.total.basic;
    nlohmann::ordered_json report;
    if (systems.size() > 1) report["hyp"] = system.name;
    report.update({{"bleu", counts.bleu()},
                   {"chrf", counts.chrf()},
                   {"bleu_tokenizer", name_of(options.tokenizer)},
                   {"lowercase", options.lowercase},
                   {"lines", counts.lines},
                   {"precisions", counts.precisions()},
                   {"brevity_penalty", counts.brevity_penalty()},
                   {"hyp_length", counts.tokens[0].hypothesis},
                   {"ref_length", counts.tokens[0].reference}});
    for (const ReportedMetric& metric : metrics) report[metric.key] = metric.of(system.total);
    if (options.resamples) {
      for (const ReportedMetric& metric : metrics) {
        const auto [mean, half_width] = confidence_interval(metric.of_resamples(system));
        report["confidence"][metric.key] = {{"mean", mean}, {"half_width", half_width}};
      }
      if (&system != systems.data()) report["p_values"] = p_values(systems[0], system, metrics);
    }
    for (const ReportedMetric& metric : metrics)
      report["signatures"][metric.key] = signature_of(metric, options);
    lines += report.dump() + '\n';
  }
  return lines;
}

}  // namespace onmt
