#include "onmt/train/validation/validation_options.h"

#include <algorithm>

#include "data/base/errors.h"
#include "data/options/fields.h"
#include "onmt/options/recipe.h"

namespace onmt {
namespace {

Fields<ValidationOptions> validation_fields() {
  using namespace option_kinds;
  return {refusing("TER WER COMET",
                   list("valid_metrics", "BLEU chrF CHRF",
                        "Translate the validation set and score it. The first chooses the best "
                        "checkpoint.")),
          bleu_tokenizer_option(),
          field("valid_beam_size", &ValidationOptions::beam_size, {.min = 1, .max = 1024},
                "The beam size for translating the validation set."),
          field("dump_preds", &ValidationOptions::dump_folder,
                "Write those translations to this folder, as preds.valid_step_N.txt."),
          boolean("scoring_debug", "false",
                  "OpenNMT-py needs it beside dump_preds; this toolkit does not.")};
}

Fields<EarlyStoppingOptions> early_stopping_fields() {
  using namespace option_kinds;
  return {field("early_stopping", &EarlyStoppingOptions::patience,
                "Stop after this many validations that are worse than the best, or this many that "
                "are neither better nor worse; 0 never stops."),
          refusing("TER", list("early_stopping_criteria", kNames<Metric>,
                               "All of them must be better, or all worse. If set, the first "
                               "chooses the best checkpoint. Unset: ppl and accuracy."))};
}

void add_metrics(const Settings& settings, std::string_view key, std::vector<Metric>& metrics) {
  for (const std::string& name : settings.words_or_none(key)) {
    const Metric metric = name == "CHRF" ? Metric::chrf : value_named<Metric>(name);
    if (std::ranges::count(metrics, metric) == 0) metrics.push_back(metric);
  }
}

}  // namespace

std::vector<OptionSpec> validation_score_rows() {
  return validation_fields().options();
}

std::vector<OptionSpec> early_stopping_rows() {
  return early_stopping_fields().options();
}

ValidationOptions validation_options(const Settings& settings) {
  ValidationOptions options = validation_fields().read(settings);
  options.tokenizer = value_named<BleuTokenizer>(settings.text("bleu_tokenizer"));
  std::vector<Metric>& metrics = options.translation_metrics;
  add_metrics(settings, "early_stopping_criteria", metrics);
  add_metrics(settings, "valid_metrics", metrics);
  if (!metrics.empty()) options.chooses_best = metrics[0];
  std::erase_if(metrics, [](Metric metric) { return metric < Metric::bleu; });
  if (metrics.empty()) {
    options.dump_folder.reset();
    warn_of_idle(settings, "bleu_tokenizer valid_beam_size scoring_debug dump_preds",
                 "valid_metrics is empty");
  } else if (!options.dump_folder) {
    warn_of_idle(settings, "scoring_debug", "dump_preds names no folder for the translations");
  }
  return options;
}

EarlyStoppingOptions early_stopping_options(const Settings& settings) {
  EarlyStoppingOptions options = early_stopping_fields().read(settings);
  std::vector<Metric> criteria;
  add_metrics(settings, "early_stopping_criteria", criteria);
  if (!criteria.empty()) options.criteria = criteria;
  return options;
}

}  // namespace onmt
