#include "onmt/model/tuning_options.h"

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/options/common_options.h"
#include "data/options/settings.h"

namespace onmt {
namespace {

std::optional<LoraOptions> lora_options(const Settings& settings) {
  LoraOptions lora{.adapts_embeddings = settings.boolean("lora_embedding"),
                   .rank = settings.integer("lora_rank"),
                   .alpha = settings.real("lora_alpha"),
                   .dropout = settings.real("lora_dropout")};
  for (const std::string& name : settings.words_or_none("lora_layers")) {
    const auto matrix = value_named<LayerMatrix>(name);
    if (std::ranges::count(lora.matrices, matrix) == 0) lora.matrices.push_back(matrix);
  }
  std::ranges::sort(lora.matrices);
  if (lora.matrices.empty() && !lora.adapts_embeddings) {
    warn_of_idle(settings, "lora_rank lora_alpha lora_dropout base_model",
                 "it is for lora_layers or lora_embedding");
    return std::nullopt;
  }
  if (lora.matrices.empty()) warn_of_idle(settings, "lora_dropout", "it is for lora_layers");
  if (!settings.has("train_from"))
    throw UsageError("LoRA adapts a trained model; name one with train_from");
  if (settings.boolean("update_vocab"))
    throw UsageError("LoRA leaves its base as it is, so it cannot be combined with update_vocab");
  return lora;
}

Recomputation recomputation(const Settings& settings) {
  if (const auto is_on = parse_boolean(settings.text("activation_checkpointing")))
    return *is_on ? Recomputation::always : Recomputation::never;
  return settings.words_or_none("use_ckpting").empty() ? Recomputation::when_needed
                                                       : Recomputation::always;
}

}  // namespace

TuningOptions tuning_options(const Settings& settings) {
  TuningOptions options{
      .freeze = settings.words_or_none("freeze"),
      .train_only = settings.words_or_none("train_only"),
      .frozen_stacks = {settings.boolean("freeze_encoder"), settings.boolean("freeze_decoder")},
      .frozen_embeddings = {settings.boolean("freeze_word_vecs_enc"),
                            settings.boolean("freeze_word_vecs_dec")},
      .lora = lora_options(settings),
      .recomputation = recomputation(settings)};
  if (settings.has("base_model")) options.base_model = settings.text("base_model");
  if (settings.boolean("share_embeddings") &&
      options.frozen_embeddings.source != options.frozen_embeddings.target) {
    throw UsageError(
        "share_embeddings makes one table of two; set both freeze_word_vecs_enc and "
        "freeze_word_vecs_dec, or neither");
  }
  if (options.recomputation == Recomputation::never)
    warn_of_idle(settings, "use_ckpting", "activation_checkpointing is false");
  return options;
}

}  // namespace onmt
