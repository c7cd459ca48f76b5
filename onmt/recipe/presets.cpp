#include "onmt/recipe/presets.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/errors.h"
#include "onmt/recipe/option_table.h"
#include "onmt/train/options/train_options.h"

namespace onmt {
namespace {

struct PresetRow {
  std::string_view key;
  std::array<std::string_view, 4> values;  // For tiny, small, base and big, or one for all four.
};

constexpr auto kPresetRows = std::to_array<PresetRow>({
    {"encoder_type", {"transformer"}},
    {"decoder_type", {"transformer"}},
    {"enc_layers", {"4", "3", "6", "6"}},
    {"dec_layers", {"4", "3", "6", "6"}},
    {"hidden_size", {"128", "256", "512", "1024"}},
    {"transformer_ff", {"256", "1024", "2048", "4096"}},
    {"heads", {"4", "4", "8", "16"}},
    {"position_encoding", {"true"}},
    {"share_vocab", {"true"}},
    {"share_embeddings", {"true"}},
    {"share_decoder_embeddings", {"true"}},
    {"param_init_method", {"transformer"}},
    {"dropout", {"0.2", "0.2", "0.1", "0.3"}},
    {"attention_dropout", {"0", "0.1", "0.1", "0.1"}},
    {"activation_dropout", {"0", "0.1", "0.1", "0.1"}},
    {"label_smoothing", {"0.1"}},
    {"optim", {"adam"}},
    {"adam_beta2", {"0.98"}},
    {"decay_method", {"inverse_sqrt"}},
    {"learning_rate", {"0.005", "0.002", "0.001", "0.0007"}},
    {"warmup_steps", {"600", "1000", "4000", "4000"}},
    {"max_grad_norm", {"1"}},
    {"normalization", {"tokens"}},
    {"batch_type", {"tokens"}},
    {"batch_size", {"2048", "4096", "4096", "4096"}},
    {"accum_count", {"1", "1", "6", "6"}},
    {"train_steps", {"20000", "50000", "100000", "300000"}},
    {"valid_steps", {"500", "1000", "2500", "2500"}},
    {"save_checkpoint_steps", {"500", "1000", "2500", "2500"}},
    {"keep_checkpoint", {"10"}},
    {"report_every", {"100"}},
});

std::vector<Preset> make_presets() {
  std::vector<Preset> all{
      {.name = "transformer-tiny", .purpose = "Up to about 100,000 pairs, on a laptop's CPU."},
      {.name = "transformer-small", .purpose = "About 100,000 to a million pairs."},
      {.name = "transformer-base", .purpose = "Millions of pairs."},
      {.name = "transformer-big", .purpose = "Tens of millions of pairs."}};
  for (std::size_t preset = 0; preset < all.size(); ++preset) {
    for (const auto& [key, values] : kPresetRows) {
      all[preset].values.emplace_back(key, values[preset].empty() ? values[0] : values[preset]);
    }
  }
  return all;
}

// Whether the preset gives up its value for the key, because that value only makes sense beside
// another one, which the user has replaced.
bool is_displaced(std::string_view key, const Settings& settings) {
  const auto changed = [&](std::string_view other, std::string_view value) {
    return settings.is_given(other) && settings.text(other) != value;
  };
  if (key == "batch_size") return changed("batch_type", "tokens");
  if (key == "position_encoding" && settings.text("preset") == "student")
    return changed("max_relative_positions", "0");
  if (key == "share_embeddings") return !settings.boolean("share_vocab");
  if (key == "max_relative_positions")
    return settings.is_given("position_encoding") && settings.boolean("position_encoding");
  if (key == "early_stopping_criteria") return settings.is_given("valid_metrics");
  if (key == "param_init_method") {
    return settings.is_given("param_init") || settings.is_given("param_init_glorot");
  }
  if (key != "learning_rate" || settings.is_given(key)) return false;
  // In all that auto allows, the learning rate is the peak of steps that are as large as Adam's.
  const bool is_auto = has_planned_preset(settings);
  const auto is_none_of = [&](std::string_view other, std::string_view values) {
    return std::ranges::all_of(split_tokens(values),
                               [&](const std::string& value) { return changed(other, value); });
  };
  if (is_none_of("optim", is_auto ? "muon adam adamw" : "adam") ||
      is_none_of("decay_method", is_auto ? "wsd cosine inverse_sqrt" : "inverse_sqrt")) {
    throw UsageError(fmt::format(
        "the learning_rate of {} is meant for {}; set learning_rate as well",
        settings.text("preset"),
        is_auto ? "muon or adam with wsd, cosine or inverse_sqrt" : "adam with inverse_sqrt"));
  }
  return false;
}

// The recipe is checked before it is planned, so its model needs a width that suits the user's
// keys.
void prepare_for_plan(Settings& settings) {
  // No limit on the steps leaves them to the plan.
  if (settings.is_given("train_steps") && settings.integer("train_steps") <= 0)
    settings.erase("train_steps");
  if (settings.has("train_from")) return;
  if (settings.text_or("model_task", "") == "lm")
    throw UsageError("preset auto plans no new language model; choose another preset");
  for (const char* key : {"encoder_type", "decoder_type"}) {
    if (settings.is_given(key) && settings.text(key) != "transformer")
      throw UsageError(fmt::format("preset auto plans only Transformers; remove {}", key));
  }
  const std::int64_t stated = stated_width(settings);
  const std::int64_t heads = settings.is_given("heads") ? settings.integer("heads") : 1;
  settings.set(*find_option(Command::train, "hidden_size"),
               {fmt::to_string(stated > 0 ? stated : 2 * heads)}, Origin::preset, "auto");
}

}  // namespace

std::span<const Preset> presets() {
  static const std::vector<Preset> all = make_presets();
  return all;
}

const Preset& finetune_preset() {
  static const Preset preset{.name = "finetune",
                             .purpose = "Adapts the model of `train_from` to new data.",
                             .values = {{"reset_optim", "all"},
                                        {"optim", "adam"},
                                        {"adam_beta2", "0.98"},
                                        {"decay_method", "inverse_sqrt"},
                                        {"learning_rate", "0.0002"},
                                        {"warmup_steps", "200"},
                                        {"max_grad_norm", "1"},
                                        {"normalization", "tokens"},
                                        {"label_smoothing", "0.1"},
                                        {"batch_type", "tokens"},
                                        {"batch_size", "2048"},
                                        {"train_steps", "20000"},
                                        {"valid_steps", "200"},
                                        {"save_checkpoint_steps", "200"},
                                        {"early_stopping", "4"},
                                        {"keep_checkpoint", "5"}}};
  return preset;
}

Preset auto_preset(bool has_train_from) {
  Preset preset{.name = "auto",
                .purpose = "Plans the run from the data, the device and `time_budget`.",
                .values = {{"adam_beta2", "0.98"},
                           {"decay_method", "wsd"},
                           {"max_grad_norm", "1"},
                           {"normalization", "tokens"},
                           {"label_smoothing", "0.1"},
                           {"batch_type", "tokens"},
                           {"keep_checkpoint", "5"},
                           // On little data it follows BLEU long after perplexity has turned.
                           {"early_stopping_criteria", "accuracy"},
                           // These stand in until the plan is made.
                           {"learning_rate", "0.001"},
                           {"warmup_steps", "1"},
                           {"train_steps", "2000000000"}}};
  if (has_train_from) {
    preset.values.insert(preset.values.end(), {{"reset_optim", "all"}, {"optim", "adam"}});
    return preset;
  }
  preset.values.insert(preset.values.end(),
                       {{"encoder_type", "transformer"},
                        {"decoder_type", "transformer"},
                        {"max_relative_positions", "-1"},
                        {"share_vocab", "true"},
                        {"share_embeddings", "true"},
                        {"share_decoder_embeddings", "true"},
                        {"param_init_method", "transformer"},
                        {"optim", "muon"},
                        // This stands in as well, as does the width from prepare_for_plan.
                        {"heads", "1"}});
  return preset;
}

Preset student_preset(bool has_train_from) {
  Preset preset = auto_preset(has_train_from);
  preset.name = "student";
  preset.purpose =
      "As `auto`, for a small and fast model that is released in int8 with a shortlist.";
  preset.values.insert(preset.values.end(), {{"lambda_align", "0.1"},
                                             {"learn_alignments", "true"},
                                             {"alignment_layer", "-1"},
                                             {"alignment_heads", "1"},
                                             {"int8_share", "0.1"}});
  // A student drifts from the references' wording, so their loss says little of its quality.
  std::ranges::find(preset.values, "early_stopping_criteria",
                    &decltype(preset.values)::value_type::first)
      ->second = "chrF";
  if (has_train_from) return preset;
  // Rotary positions would not reach a decoder that has no self-attention.
  std::erase_if(preset.values,
                [](const auto& value) { return value.first == "max_relative_positions"; });
  preset.values.insert(preset.values.end(),
                       {{"decoder_cell", "ssru"}, {"position_encoding", "true"}});
  return preset;
}

OptionSpec preset_option() {
  static const std::string names = [] {
    std::string all;
    for (const Preset& preset : presets()) all += fmt::format("{} ", preset.name);
    return all + std::string(finetune_preset().name) + " auto student";
  }();
  return option_kinds::choice(
      "preset", "", names,
      "Fills in a model, an optimizer, a batch size and a schedule; "
      "finetune takes the model of train_from, auto plans all for "
      "time_budget, and student does so for a small and fast model. Your own keys win.");
}

void apply_preset(Settings& settings) {
  if (!settings.has("preset")) return;
  const std::string name = settings.text("preset");
  if (has_planned_preset(settings)) prepare_for_plan(settings);
  std::vector<Preset> all(presets().begin(), presets().end());
  all.insert(all.end(), {finetune_preset(), auto_preset(settings.has("train_from")),
                         student_preset(settings.has("train_from"))});
  const Preset& preset = *std::ranges::find(all, name, &Preset::name);
  for (const auto& [key, value] : preset.values) {
    if (is_displaced(key, settings)) continue;
    settings.set(*find_option(Command::train, key), {std::string(value)}, Origin::preset,
                 preset.name);
  }
}

}  // namespace onmt
