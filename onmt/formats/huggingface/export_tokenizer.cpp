#include "onmt/formats/huggingface/export_tokenizer.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "onmt/formats/huggingface/chat_tokenizer.h"
#include "transforms/subwords/json_conversion.h"
#include "transforms/text/prompt.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

using FileContents = std::map<std::string, std::string>;

const std::string& token_at(const Vocabulary& vocabulary, TokenId id) {
  return vocabulary.tokens().at(static_cast<std::size_t>(id));
}

// A vocab.json of the first so many tokens.
std::string ids_by_token(const Tokens& tokens, std::size_t count) {
  nlohmann::ordered_json::object_t ids;
  // The map would search all earlier keys for each.
  for (std::size_t id = 0; id < count; ++id)
    ids.emplace_back(tokens[id] == kSpecialTokens[1] ? "<pad>" : tokens[id], id);
  return nlohmann::ordered_json(ids).dump();
}

FileContents marian_files(const ModelDescription& description, Json& settings) {
  const auto& [source, target] = description.vocabularies;
  const auto& models = description.pipeline.subword_models;
  FileContents files{{"source.spm", restricted_sentence_piece(*models.source)},
                     {"target.spm", restricted_sentence_piece(*models.target)},
                     {"vocab.json", ids_by_token(source.tokens(), source.tokens().size())}};
  const bool has_two = source.tokens() != target.tokens();
  if (has_two) files["target_vocab.json"] = ids_by_token(target.tokens(), target.tokens().size());
  settings.update({{"tokenizer_class", "MarianTokenizer"},
                   {"separate_vocabs", has_two},
                   {"pad_token", "<pad>"}});
  return files;
}

// The ids of its languages follow those of vocab.json.
FileContents m2m_files(const ModelDescription& description, const PublishedOptions& options,
                       Json& settings) {
  const Tokens& tokens = description.vocabularies.source.tokens();
  const auto languages = std::ranges::find(tokens, options.language_tokens.at(0));
  settings["tokenizer_class"] = "M2M100Tokenizer";
  for (const char* key : {"src_lang", "tgt_lang"}) {
    if (settings.contains(key))
      settings[key] = replace_all(settings[key].get<std::string>(), "_", "");
  }
  return {
      {"sentencepiece.bpe.model",
       restricted_sentence_piece(*description.pipeline.subword_models.source)},
      {"vocab.json", ids_by_token(tokens, static_cast<std::size_t>(languages - tokens.begin()))}};
}

// The post_processor that puts those tokens around a text.
Json template_around(const Tokens& before, const Tokens& after, const Vocabulary& vocabulary) {
  Json single = Json::array();
  Json specials = Json::object();
  const auto add = [&](const Tokens& tokens) {
    for (const std::string& token : tokens) {
      const auto id = std::ranges::find(vocabulary.tokens(), token) - vocabulary.tokens().begin();
      single.push_back({{"SpecialToken", {{"id", token}, {"type_id", 0}}}});
      specials[token] = {
          {"id", token}, {"ids", Json::array({id})}, {"tokens", Json::array({token})}};
    }
  };
  add(before);
  single.push_back({{"Sequence", {{"id", "A"}, {"type_id", 0}}}});
  add(after);
  Json pair = single;
  pair.push_back({{"Sequence", {{"id", "B"}, {"type_id", 1}}}});
  return {{"type", "TemplateProcessing"},
          {"single", single},
          {"pair", pair},
          {"special_tokens", specials}};
}

// The classes with language tokens set their own post_processor. Any other file is used as it is.
std::string_view json_tokenizer_class(TagStyle style, std::string_view model_type) {
  if (style == TagStyle::language_starts) return "MBartTokenizer";
  if (style != TagStyle::language_first && style != TagStyle::language_last)
    return "PreTrainedTokenizerFast";
  return model_type == "mbart" ? "MBart50Tokenizer" : "NllbTokenizer";
}

FileContents json_files(const ModelDescription& description, const PublishedOptions& options,
                        std::string_view model_type, Json& settings) {
  const PipelineSettings& pipeline = description.pipeline;
  const SubwordModel& model = *pipeline.subword_models.source;
  const Vocabulary& vocabulary = description.vocabularies.target;
  Json tokenizer = model.type() == SubwordType::huggingface
                       ? parse_json(model.bytes())
                       : json_of_sentence_piece(model, vocabulary.tokens());
  const TagStyle style = options.style();
  Tokens before = style == TagStyle::bos ? Tokens{"<s>"} : Tokens();
  if (description.options.is_language_model()) {
    before = split_tokens(pipeline.tokenizer().is_published
                              ? PromptOptions::from(pipeline.options).start_token
                              : token_at(vocabulary, vocabulary.specials().start));
    settings["bos_token"] = token_at(vocabulary, vocabulary.specials().start);
    if (const std::string chat = chat_template_of(description); !chat.empty())
      settings["chat_template"] = chat;
  }
  tokenizer["post_processor"] = template_around(
      before,
      pipeline.ends_source ? Tokens{token_at(vocabulary, vocabulary.specials().end)} : Tokens(),
      vocabulary);
  settings["tokenizer_class"] = json_tokenizer_class(style, model_type);
  settings["model_input_names"] = Tokens{"input_ids", "attention_mask"};
  if (options.needs_language(Side::source))
    settings["additional_special_tokens"] = options.language_tokens;
  if (style == TagStyle::language_last) settings["legacy_behaviour"] = true;
  return {{"tokenizer.json", tokenizer.dump()}};
}

void require_expressible(const ModelDescription& description) {
  const PipelineSettings& pipeline = description.pipeline;
  const auto refuse = [](std::string_view obstacle) {
    throw UsageError(fmt::format(
        "format: no tokenizer of Transformers can express {}; try -format ctranslate2", obstacle));
  };
  if (!pipeline.tokenizes()) refuse("a model without a tokenizer");
  for (const TransformDescriptor* each : pipeline.descriptors()) {
    const SubwordType type = each->tokenizer.subword_type;
    if (!each->adds_tags() && each->name != kPrompt && type != SubwordType::sentencepiece &&
        type != SubwordType::huggingface)
      refuse(fmt::format("the transform {}", each->name));
  }
  const bool is_shared =
      description.vocabularies.source.tokens() == description.vocabularies.target.tokens() &&
      pipeline.subword_models.source->bytes() == pipeline.subword_models.target->bytes();
  if (!is_shared && !pipeline.uses(kMarian)) refuse("a vocabulary or subword model for each side");
}

}  // namespace

FileContents huggingface_tokenizer_files(const ModelDescription& description,
                                         std::string_view model_type) {
  require_expressible(description);
  const PipelineSettings& pipeline = description.pipeline;
  const PublishedOptions options = PublishedOptions::from(pipeline.options);
  const Vocabulary& target = description.vocabularies.target;
  Json settings{{"unk_token", token_at(target, target.specials().unknown)},
                {"pad_token", token_at(target, target.specials().padding)},
                {"eos_token", token_at(target, target.specials().end)},
                {"clean_up_tokenization_spaces", options.cleans_up_spaces}};
  if (options.needs_language(Side::source) && !options.source_language.empty())
    settings["src_lang"] = options.language_token(Side::source);
  if (options.needs_language(Side::target) && !options.target_language.empty())
    settings["tgt_lang"] = options.language_token(Side::target);
  FileContents files = [&] {
    if (pipeline.uses(kMarian)) return marian_files(description, settings);
    if (pipeline.uses(kM2m100)) return m2m_files(description, options, settings);
    return json_files(description, options, model_type, settings);
  }();
  files["tokenizer_config.json"] = settings.dump(2) + '\n';
  return files;
}

}  // namespace onmt
