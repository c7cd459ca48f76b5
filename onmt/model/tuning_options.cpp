#include "onmt/model/tuning_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/options/fields.h"
#include "onmt/options/recipe.h"

namespace onmt {
namespace {

Fields<TuningOptions> freezing_fields() {
  using namespace option_kinds;
  return {
      field("freeze", &TuningOptions::freeze,
            "Do not train the parameters whose names match these patterns, such as encoder or "
            "decoder.layers.0-3."),
      field("train_only", &TuningOptions::train_only,
            "Train only the parameters that match these patterns. freeze wins over it."),
      boolean("freeze_encoder", "false", "Do not train the encoder, apart from its embeddings."),
      boolean("freeze_decoder", "false",
              "Do not train the decoder, apart from its embeddings and the output layer."),
      boolean("freeze_word_vecs_enc", "false",
              "Do not train the source's embeddings. Also fix_word_vecs_enc."),
      boolean("freeze_word_vecs_dec", "false",
              "Do not train the target's embeddings. Also fix_word_vecs_dec."),
      choice("frozen_precision", "", kNames<FrozenPrecision>,
             "The type in which a Transformer's frozen matrices are held, in memory and in "
             "checkpoints. Unset: the type that train_from has them in."),
      field("int8_share", &TuningOptions::int8_share, kShare,
            "In this last share of train_steps, the weights are rounded as int8 translation rounds "
            "them, so that the model adapts to that."),
      choice("activation_checkpointing", "auto", "auto true false True False",
             "Keep only each Transformer layer's input, and run the layer again for its "
             "gradients. auto does so for a pair that would not fit otherwise."),
      list("use_ckpting", "ffn mha lora", "Any of these means activation_checkpointing true.")};
}

Fields<LoraOptions> lora_fields() {
  return {
      option_kinds::list(
          "lora_layers", kNames<LayerMatrix>,
          "Train only low-rank adapters, on these matrices of each Transformer layer."),
      field("lora_embedding", &LoraOptions::adapts_embeddings,
            "Train low-rank adapters on the embeddings."),
      field("lora_rank", &LoraOptions::rank, {.min = 1, .max = 1024}, "The rank of each adapter."),
      field("lora_alpha", &LoraOptions::alpha, kAboveZero,
            "An adapter's result is scaled by this over the rank."),
      field("lora_dropout", &LoraOptions::dropout, kBelowOne,
            "Dropout on the input of each matrix's adapter.")};
}

std::optional<LoraOptions> lora_options(const Settings& settings) {
  LoraOptions lora = lora_fields().read(settings);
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

Recomputation read_recomputation(const Settings& settings) {
  if (const auto is_on = parse_boolean(settings.text("activation_checkpointing")))
    return *is_on ? Recomputation::always : Recomputation::never;
  return settings.words_or_none("use_ckpting").empty() ? Recomputation::when_needed
                                                       : Recomputation::always;
}

}  // namespace

std::vector<OptionSpec> init_rows() {
  using namespace option_kinds;
  return {choice("param_init_method", "", kNames<InitMethod>,
                 "How the first weights are drawn. transformer is Xavier with normal embeddings "
                 "and smaller query, key and value weights. Unset: from the next two options."),
          field("param_init", &InitOptions::spread,
                "The bound for uniform, or the deviation for normal; 0 selects Xavier.")
              .option,
          boolean("param_init_glorot", "false", "Select Xavier initialisation.")};
}

OptionSpec base_model_option() {
  return option_kinds::path("base_model", "",
                            "Where an adapter's base model is now, if it has moved.");
}

std::vector<OptionSpec> tuning_rows() {
  std::vector<OptionSpec> rows = freezing_fields().options();
  for (const auto& each : lora_fields()) rows.push_back(each.option);
  rows.push_back(base_model_option());
  return rows;
}

InitOptions init_options(const Settings& settings) {
  const double spread = settings.real("param_init");
  const bool wants_xavier = settings.boolean("param_init_glorot") || spread == 0;
  const std::string name =
      settings.text_or("param_init_method", wants_xavier ? "xavier_uniform" : "uniform");
  if (name != "xavier_uniform")
    warn_of_idle(settings, "param_init_glorot", "param_init_method overrides it");
  if (spread == 0 && (name == "uniform" || name == "normal"))
    throw UsageError(fmt::format("param_init_method {} needs a param_init above 0", name));
  return {.method = value_named<InitMethod>(name), .spread = spread};
}

TuningOptions tuning_options(const Settings& settings) {
  TuningOptions options = freezing_fields().read(settings);
  options.frozen_stacks = {settings.boolean("freeze_encoder"), settings.boolean("freeze_decoder")};
  options.frozen_embeddings = {settings.boolean("freeze_word_vecs_enc"),
                               settings.boolean("freeze_word_vecs_dec")};
  options.lora = lora_options(settings);
  options.recomputation = read_recomputation(settings);
  options.frozen_precision =
      value_named<FrozenPrecision>(settings.text_or("frozen_precision", "fp32"));
  const auto either = [](const BothSides<bool>& flags) { return flags.source || flags.target; };
  if (!options.lora && options.freeze.empty() && options.train_only.empty() &&
      !either(options.frozen_stacks) && !either(options.frozen_embeddings))
    warn_of_idle(settings, "frozen_precision", "nothing is frozen");
  if (options.frozen_precision != FrozenPrecision::fp32 &&
      (!settings.has("train_from") || settings.boolean("update_vocab") ||
       !settings.text("decoder_type").starts_with("transformer")))
    throw UsageError("frozen_precision is for a Transformer from train_from, without update_vocab");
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
