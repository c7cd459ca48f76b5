#include "onmt/train/validation_options.h"

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/options/common_options.h"
#include "data/options/settings.h"

namespace onmt {
namespace {

void add_metrics(const Settings& settings, std::string_view key, std::vector<Metric>& metrics) {
  for (const std::string& name : settings.words_or_none(key)) {
    const Metric metric = name == "CHRF" ? Metric::chrf : value_named<Metric>(name);
    if (std::ranges::count(metrics, metric) == 0) metrics.push_back(metric);
  }
}

}  // namespace

EarlyStoppingOptions early_stopping_options(const Settings& settings) {
  EarlyStoppingOptions options{.patience = settings.integer("early_stopping")};
  std::vector<Metric> criteria;
  add_metrics(settings, "early_stopping_criteria", criteria);
  if (!criteria.empty()) options.criteria = criteria;
  return options;
}

ValidationOptions validation_options(const Settings& settings) {
  ValidationOptions options{
      .tokenizer = value_named<BleuTokenizer>(settings.text("bleu_tokenizer")),
      .beam_size = settings.count("valid_beam_size")};
  std::vector<Metric>& metrics = options.translation_metrics;
  add_metrics(settings, "early_stopping_criteria", metrics);
  add_metrics(settings, "valid_metrics", metrics);
  if (!metrics.empty()) options.chooses_best = metrics[0];
  std::erase_if(metrics, [](Metric metric) { return metric < Metric::bleu; });
  if (metrics.empty()) {
    warn_of_idle(settings, "bleu_tokenizer valid_beam_size scoring_debug dump_preds",
                 "valid_metrics is empty");
  } else if (settings.has("dump_preds")) {
    options.dump_folder = settings.text("dump_preds");
  } else if (settings.boolean("scoring_debug")) {
    throw UsageError("scoring_debug needs dump_preds, the folder for the translations");
  }
  return options;
}

}  // namespace onmt
