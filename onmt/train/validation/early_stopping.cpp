#include "onmt/train/validation/early_stopping.h"

#include <algorithm>
#include <cmath>

#include "onmt/log/log.h"

namespace onmt {

std::optional<double> value_of(const ValidationScore& score, Metric metric) {
  if (metric == Metric::perplexity) return std::exp(std::min(score.xent, 100.0));
  if (metric == Metric::accuracy) return score.acc;
  return metric == Metric::bleu ? score.bleu : score.chrf;
}

bool is_better(const ValidationScore& left, const ValidationScore& right, Metric metric) {
  if (metric == Metric::perplexity) return left.xent < right.xent;
  return value_of(left, metric) > value_of(right, metric);
}

void Patience::add(const ValidationScore& score, const EarlyStoppingOptions& options) {
  const auto holds_for_all = [&](const auto& test) {
    return std::ranges::all_of(options.criteria, test);
  };
  const ValidationScore earlier = best.value_or(score);
  if (!best ||
      !holds_for_all([&](Metric metric) { return value_of(earlier, metric).has_value(); })) {
    *this = {.best = score};
  } else if (holds_for_all([&](Metric metric) { return is_better(score, earlier, metric); })) {
    *this = {.best = score};
    if (options.patience == 0) return;
    for (const Metric metric : options.criteria) {
      log::info("Model is improving {}: {:g} --> {:g}.",
                metric == Metric::accuracy ? "acc" : name_of(metric),
                value_of(earlier, metric).value_or(0), value_of(score, metric).value_or(0));
    }
  } else {
    const bool is_worse =
        holds_for_all([&](Metric metric) { return is_better(earlier, score, metric); });
    const std::int64_t spent = ++(is_worse ? worse : stalled);
    if (options.patience == 0) return;
    log::info("{} patience: {}/{}", is_worse ? "Decreasing" : "Stalled", options.patience - spent,
              options.patience);
  }
}

bool Patience::has_run_out(const EarlyStoppingOptions& options) const {
  return options.patience > 0 && std::max(worse, stalled) >= options.patience;
}

}  // namespace onmt
