#include "onmt/train/step/step_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "data/base/errors.h"
#include "data/options/fields.h"
#include "onmt/options/recipe.h"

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
          real("lambda_align", "0", {},
               "If above 0, some heads of a Transformer learn to attend along the word alignments "
               "of path_align, by a loss with this weight; 0.05 is usual."),
          boolean("learn_alignments", "false",
                  "For lambda_align, align the tokens of pairs that have no path_align, by a "
                  "lexicon that is learned from the training corpora."),
          integer("alignment_layer", "", {.min = -1024, .max = 1024},
                  "The decoder layer of those heads; negative counts from the end. Unset: -3, or "
                  "the first of fewer."),
          integer("alignment_heads", "0", {.max = 1024},
                  "How many of that layer's first heads are averaged; 0 is all."),
          boolean("full_context_alignment", "false",
                  "OpenNMT-py's second pass, which sees the whole target. With lambda_align it is "
                  "refused."),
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

GuidanceOptions guidance_options(const Settings& settings, const ModelSpec& model) {
  const double weight = settings.real("lambda_align");
  if (weight == 0) {
    warn_of_idle(settings,
                 "learn_alignments alignment_layer alignment_heads full_context_alignment",
                 "lambda_align is 0");
    return {};
  }
  if (model.rnn || model.is_language_model())
    throw UsageError("lambda_align needs a Transformer with an encoder");
  if (settings.boolean("full_context_alignment")) {
    throw UsageError(
        "full_context_alignment is not implemented, since search aligns each token before it knows "
        "the later ones; remove it");
  }
  const std::int64_t layers = model.decoder_layers;
  const std::int64_t layer = settings.has("alignment_layer") ? settings.integer("alignment_layer")
                                                             : -std::min<std::int64_t>(layers, 3);
  if (layer < -layers || layer >= layers) {
    throw UsageError(fmt::format("alignment_layer is {}; the decoder has 0 to {}, or -{} to -1",
                                 layer, layers - 1, layers));
  }
  const std::int64_t heads = settings.integer("alignment_heads");
  if (heads > model.attention.heads)
    throw UsageError(
        fmt::format("alignment_heads is {}; a layer has {}", heads, model.attention.heads));
  return {.weight = weight,
          .layer = layer < 0 ? layer + layers : layer,
          .heads = heads == 0 ? model.attention.heads : heads,
          .learns_links = settings.boolean("learn_alignments")};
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

Scheduled<LossOptions> loss_options(const Settings& settings, const ModelSpec& model) {
  const StageReader reader(settings, "dropout_steps");
  const char* activation = settings.has("activation_dropout") ? "activation_dropout" : "dropout";
  LossOptions loss = loss_fields().read(settings);
  loss.guidance = guidance_options(settings, model);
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
