#include "onmt/formats/huggingface/export.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "onmt/formats/checkpoint/export_folder.h"
#include "onmt/formats/checkpoint/quantization.h"
#include "onmt/formats/huggingface/chat_tokenizer.h"
#include "onmt/formats/huggingface/export_tokenizer.h"
#include "onmt/formats/huggingface/families.h"
#include "onmt/log/log.h"
#include "transforms/text/prompt.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

// It tells an export from any other folder of a model, which is never replaced.
constexpr std::string_view kMarkKey = "exported_by";

const ModelFamily& family_for(const ModelDescription& description) {
  const auto& [source, target] = description.vocabularies;
  for (const ModelFamily* family : model_families()) {
    if (family->write_config == nullptr || family->write_config(description.options).is_null())
      continue;
    if (source.size() == target.size() || family == &kMarianFamily) return *family;
  }
  throw UsageError(
      fmt::format("format: no class of Transformers can express this {}; docs/releasing.md says "
                  "which can{}",
                  description.options.summary(),
                  description.options.has_ssru(Side::target) ? "" : ". Try -format ctranslate2"));
}

ExportFolder huggingface_folder(const Path& folder) {
  const auto is_export = [](const Path& path) {
    ModelFolder files(path);
    return files.read_optional("config.json").json().contains(kMarkKey);
  };
  const auto is_own = [](std::string_view name) {
    return std::ranges::count(
               split_tokens(
                   "config.json generation_config.json model.safetensors tokenizer.json "
                   "tokenizer_config.json vocab.json target_vocab.json source.spm target.spm "
                   "sentencepiece.bpe.model"),
               name) > 0;
  };
  return {folder, is_export, is_own};
}

Json special_ids(const ModelDescription& description) {
  const SpecialIds& specials = description.vocabularies.target.specials();
  if (description.options.is_language_model()) {
    return {{"pad_token_id", specials.padding},
            {"bos_token_id", specials.start},
            {"eos_token_id", all_end_ids(description)}};
  }
  return {{"pad_token_id", specials.padding},
          {"eos_token_id", specials.end},
          {"decoder_start_token_id", specials.start}};
}

// What onmt-translate would do with this model by default, as nearly as Transformers can.
Json generation_config(const ModelDescription& description) {
  const Vocabulary& target = description.vocabularies.target;
  const PublishedOptions published = PublishedOptions::from(description.pipeline.options);
  const TagStyle style = published.style();
  Json config = special_ids(description);
  const bool has_opening = style >= TagStyle::bos && style <= TagStyle::language_last;
  if (style == TagStyle::bos) {
    config["forced_bos_token_id"] = target.id_of(control_token("<s>"));
  } else if (has_opening && !published.target_language.empty()) {
    config["forced_bos_token_id"] = target.id_of(published.language_token(Side::target));
  }
  const auto number = [&](const char* key, const char* otherwise) {
    const auto found = description.search.find(key);
    return parse_json(found == description.search.end() ? otherwise : found->second);
  };
  const int opening = has_opening ? 1 : 0;
  config.update({{"num_beams", number("beam_size", "5")},
                 {"max_length", number("max_length", "250").get<int>() + opening + 1},
                 {"no_repeat_ngram_size", number("block_ngram_repeat", "0")},
                 {"repetition_penalty", number("repetition_penalty", "1").get<double>()}});
  if (const int least = number("min_length", "0"); least > 0)
    config["min_length"] = least + opening + 1;
  // There, a language model's lengths would count its prompt.
  for (const std::string bound : {"min", "max"}) {
    if (!description.options.is_language_model() || !config.contains(bound + "_length")) continue;
    config[bound + "_new_tokens"] = config[bound + "_length"].get<int>() - 1;
    config.erase(bound + "_length");
  }
  if (config["num_beams"] > 1) {
    config["length_penalty"] = number("alpha", "1").get<double>();
    config["early_stopping"] =
        std::ranges::count(description.search, std::pair<const std::string, std::string>(
                                                   "beam_rule", "transformers-early")) > 0;
  }
  return config;
}

}  // namespace

void require_huggingface_export(const ModelDescription& description, const Path& folder) {
  huggingface_tokenizer_files(description, family_for(description).model_type);
  huggingface_folder(folder).require_replaceable();
}

void write_huggingface_folder(const Path& folder, const ModelDescription& description,
                              const Model& model, FloatType type) {
  const ModelFamily& family = family_for(description);
  const auto& [source, target] = description.vocabularies;
  Json config = family.write_config(description.options);
  config.update(special_ids(description));
  config.update({{"model_type", family.model_type},
                 {"architectures", Json::array({family.model_class})},
                 {"is_encoder_decoder", !description.options.is_language_model()},
                 {"vocab_size", source.size()},
                 {"forced_eos_token_id", nullptr},
                 {"dtype", name_of(type)},
                 {kMarkKey, "onmt-model"}});
  if (&family == &kMarianFamily) config["decoder_vocab_size"] = target.size();
  std::vector<std::pair<std::string, at::Tensor>> tensors;
  for (const auto& [name, tensor] : family.tensors(model))
    tensors.emplace_back(name, round_weights(name, tensor, type));

  huggingface_folder(folder).write([&](const Path& staged) {
    write_plain_safetensors(staged / "model.safetensors", tensors);
    write_atomically(staged / "config.json", config.dump(2) + '\n');
    write_atomically(staged / "generation_config.json",
                     generation_config(description).dump(2) + '\n');
    for (const auto& [name, bytes] : huggingface_tokenizer_files(description, family.model_type))
      write_atomically(staged / name, bytes);
  });
  log::info("Wrote {} for Transformers, as a {} in {}", folder.string(), family.model_class,
            name_of(type));
  if (!description.options.is_language_model() && description.options.attention.buckets == 0 &&
      description.options.norm.epsilon != 1e-5)
    log::info("That class has a norm_eps of 1e-5, so its logits differ very slightly");
  for (const TransformDescriptor* each : description.pipeline.descriptors()) {
    if (!each->adds_tags() && each->name != kPrompt) continue;
    const auto [input, output] = each->instructions(description.pipeline.context(), {});
    if (!input.empty()) log::info("For each input: {}", input);
    if (!output.empty()) log::info("For each output: {}", output);
  }
  if (PublishedOptions::from(description.pipeline.options).style() == TagStyle::target_in_source)
    log::info("For each input: put the target language's tag and a space before it");
}

}  // namespace onmt
