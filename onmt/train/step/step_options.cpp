#include "onmt/train/step/step_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "data/base/errors.h"
#include "data/options/fields.h"

namespace onmt {
namespace {

Fields<LossOptions> loss_fields() {
  using namespace option_kinds;
  return {field("normalization", &LossOptions::normalization,
                "Divide a step's loss by its pairs, or by its target tokens with end tokens."),
          field("label_smoothing", &LossOptions::label_smoothing, kBelowOne,
                "Probability spread evenly over the vocabulary in the training loss."),
          field("rdrop_alpha", &LossOptions::consistency,
                "If above 0, each pair runs twice with different dropout, and the divergence of "
                "the two predictions is penalised with this weight (R-Drop). A step then takes "
                "twice as long; 5 is usual."),
          staged(real("dropout", "0.3", kBelowOne,
                      "Dropout on embeddings, and on the output of each layer or sublayer.")),
          staged(real("attention_dropout", "0.1", kBelowOne,
                      "Dropout on a Transformer's attention probabilities.")),
          staged(real("activation_dropout", "", kBelowOne,
                      "Dropout inside the feed-forward layers. Unset: dropout.")),
          staged(integer("dropout_steps", "0", {},
                         "The step after which each value of the three dropout options holds. A "
                         "single value holds throughout."))};
}

}  // namespace

StageReader::StageReader(const Settings& settings, std::string_view steps_key)
    : settings_(settings), steps_key_(steps_key), steps_(settings.numbers(steps_key)) {
  if (steps_.empty() || steps_[0] != 0 ||
      std::ranges::adjacent_find(steps_, std::greater_equal()) != steps_.end()) {
    throw UsageError(fmt::format("{} must start with 0 and rise", steps_key));
  }
}

double StageReader::number(std::string_view key, std::size_t stage) const {
  const std::vector<double> values = settings_.numbers(key);
  if (values.size() == 1) return values[0];
  if (values.size() == steps_.size()) return values[stage];
  throw UsageError(fmt::format("{} has {} values and {} has {}; give one value, or one for each",
                               key, values.size(), steps_key_, steps_.size()));
}

std::vector<OptionSpec> loss_rows() {
  return loss_fields().options();
}

Scheduled<LossOptions> loss_options(const Settings& settings) {
  const StageReader reader(settings, "dropout_steps");
  const char* activation = settings.has("activation_dropout") ? "activation_dropout" : "dropout";
  LossOptions loss = loss_fields().read(settings);
  Scheduled<LossOptions> scheduled{.stages = {}};
  for (std::size_t stage = 0; stage < reader.stages(); ++stage) {
    loss.dropout = {.residual = reader.number("dropout", stage),
                    .attention = reader.number("attention_dropout", stage),
                    .activation = reader.number(activation, stage)};
    scheduled.stages.push_back({.after_step = reader.after_step(stage), .value = loss});
  }
  return scheduled;
}

}  // namespace onmt
