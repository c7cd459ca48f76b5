#include "onmt/formats/huggingface/chat_tokenizer.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/input/foreign_files.h"
#include "data/input/line_reader.h"
#include "onmt/formats/huggingface/folder_tokenizer.h"
#include "onmt/log/log.h"
#include "transforms/subwords/json_tokenizer.h"
#include "transforms/text/prompt.h"

namespace onmt {
namespace {

std::string read_chat_template(ModelFolder& folder, const ModelConfig& settings) {
  if (folder.has("chat_template.jinja")) {
    const Path path = folder.input("chat_template.jinja");
    open_foreign_file(path);
    return read_text_file(path, 1 << 20);
  }
  const Json given = settings.json().value("chat_template", Json(""));
  if (!given.is_array()) return given.is_string() ? given.get<std::string>() : "";
  for (const Json& named : given) {
    if (named.is_object() && named.value("name", Json()) == "default" &&
        named["template"].is_string())
      return named["template"];
  }
  settings.refuse("chat_template", "a list", "one of its templates must be named default");
}

// -1 unless the settings name a token under that key, by itself or as a mapping's content.
TokenId named_token(const ModelConfig& settings, const char* key, const Tokens& tokens) {
  Json name = settings.json().value(key, Json());
  if (name.is_object()) name = name.value("content", Json());
  return name.is_string() ? find_token(tokens, name.get<std::string>()) : -1;
}

// The token that the tokenizer puts before any text, or "".
std::string leading_token(const Json& processor) {
  if (!processor.is_object()) return "";
  for (const Json& step : processor.value("processors", Json::array({processor}))) {
    const Json::json_pointer first("/single/0/SpecialToken/id");
    if (step.contains(first) && step[first].is_string()) return step[first];
  }
  return "";
}

// Llama 2's tokenizer.json puts a space after every control token. Transformers' class for it
// replaces those steps, and does so only if it is told to keep that habit.
FolderTokenizer read_language_model_tokenizer(ModelFolder& folder, const ModelConfig& settings) {
  const Path path = folder.input("tokenizer.json");
  Json file = read_json_mapping(path);
  const Json name = settings.scalar("tokenizer_class");
  if ((name != "LlamaTokenizer" && name != "LlamaTokenizerFast") ||
      file["normalizer"].dump().find("Prepend") == std::string::npos)
    return tokenizer_from_json(std::move(file), {}, path);
  file["normalizer"] = nullptr;
  const char* scheme = settings.boolean("legacy", false) ? "always" : "first";
  return tokenizer_from_json(
      std::move(file),
      {{"type", "Metaspace"},
       {"replacement", "\u2581"},
       {"prepend_scheme", settings.boolean("add_prefix_space", true) ? scheme : "never"},
       {"split", false}},
      path);
}

std::vector<TokenId> configured_ends(ModelFolder& folder, std::int64_t rows) {
  std::vector<TokenId> ends;
  for (const ModelConfig& config : {folder.read_generation_config(), folder.read_config()}) {
    // Iterating over one value visits that value.
    for (const Json& id : config.json().value("eos_token_id", Json())) {
      if (!id.is_number_unsigned() || id >= rows)
        config.refuse("eos_token_id", id.dump(), "must be the id of a token");
      if (std::ranges::count(ends, id.get<TokenId>()) == 0) ends.push_back(id);
    }
  }
  return ends;
}

}  // namespace

ModelDescription describe_language_model(ModelFolder& folder, const ModelSpec& spec,
                                         std::int64_t rows) {
  const ModelConfig settings = folder.read_optional("tokenizer_config.json");
  FolderTokenizer tokenizer = read_language_model_tokenizer(folder, settings);
  fit_to_rows(tokenizer, rows, folder);
  const Tokens& tokens = tokenizer.tokens;
  const auto model = model_as<JsonTokenizer>(tokenizer.model);

  RecognizedChat chat = recognize_chat_template(read_chat_template(folder, settings));
  std::vector<TokenId> ends = configured_ends(folder, rows);
  if (const TokenId named = named_token(settings, "eos_token", tokens); named >= 0 && ends.empty())
    ends.push_back(named);
  if (const ChatFormat* format = find_chat_format(chat.format);
      format != nullptr && !format->end_token.empty()) {
    const TokenId of_turn = find_token(tokens, format->end_token);
    std::erase(ends, of_turn);
    if (of_turn >= 0) ends.insert(ends.begin(), of_turn);
    if (of_turn < 0) chat = {kUnknownChatFormat};
  }
  if (ends.empty()) throw DataError(fmt::format("{} has no eos_token_id", folder.path().string()));
  if (chat.format == kUnknownChatFormat)
    log::warning("The chat template of {} is of no known format, so its use needs chat_format",
                 folder.path().string());

  const std::string start = leading_token(model->components().value("post_processor", Json()));
  Tokens other_ends;
  for (const TokenId id : std::span(ends).subspan(1))
    other_ends.push_back(tokens[static_cast<std::size_t>(id)]);
  // These tokenizers spell any text, but a vocabulary needs an unknown id that no prompt has.
  TokenId unknown = named_token(settings, "unk_token", tokens);
  for (auto id = static_cast<TokenId>(tokens.size()); unknown < 0 && id-- > 0;) {
    const std::string& token = tokens[static_cast<std::size_t>(id)];
    if (token.starts_with(kFillerToken) || token.find("reserved") != std::string::npos)
      unknown = model->is_ordinary(token) ? -1 : id;
  }
  const SpecialIds specials{.unknown = unknown < 0 ? ends.back() : unknown,
                            .padding = ends[0],
                            .start = find_token(tokens, start, ends.back()),
                            .end = ends[0]};

  PipelineSettings pipeline{.transforms = {std::string(kPrompt), std::string(kHuggingFaceTokenize)},
                            .options = {{"chat_format", std::string(chat.format)},
                                        {"system_prompt", chat.system_prompt},
                                        {"prompt_start_token", start},
                                        {"end_tokens", other_ends}},
                            .subword_types = {SubwordType::huggingface, SubwordType::huggingface},
                            .subword_models = {tokenizer.model, tokenizer.model}};
  const Vocabulary vocabulary(std::move(tokenizer.tokens), specials);
  return {.options = spec,
          .vocabularies = {vocabulary, vocabulary},
          .pipeline = std::move(pipeline),
          .search = read_search_defaults(folder, 0)};
}

std::string chat_template_of(const ModelDescription& description) {
  using enum ChatFormat::SystemPlace;
  const PromptOptions options = PromptOptions::from(description.pipeline.options);
  const ChatFormat* format = find_chat_format(options.chat_format);
  if (format == nullptr || format->name == "none") return "";
  // Jinja reads JSON's strings.
  const auto quoted = [](const std::string& text) { return Json(text).dump(); };
  const auto framed = [&](const ChatFormat::Frame& frame, std::string_view content) {
    return fmt::format("{{{{ {} + {} + {} }}}}", quoted(frame.before), content,
                       quoted(frame.after));
  };
  const auto with_frame = [&](std::string_view content) {
    return fmt::format("{} + {} + {}", quoted(format->system.before), content,
                       quoted(format->system.after));
  };
  const bool has_default = format->always_has_system || !options.system_prompt.empty();
  const std::string fallback =
      has_default ? quoted(format->system.before + options.system_prompt + format->system.after)
                  : "''";
  const bool is_own_turn = format->system_place == own_turn;
  const std::string user =
      is_own_turn
          ? "turn.content"
          : fmt::format(
                "(system if loop.index == {} else '') + turn.content",
                format->system_place == first_user ? "1" : "(turns | length - 1) // 2 * 2 + 1");
  const std::string opening =
      format->assistant.before == " " ? "" : format->assistant.before + format->answer_start;
  return fmt::format(
      "{}{{% set has_system = messages[0].role == 'system' %}}"
      "{{% set system = {} if has_system else {} %}}"
      "{{% set turns = messages[1:] if has_system else messages %}}"
      "{{{{ {}{} }}}}{{% for turn in turns %}}{{% if turn.role == 'user' %}}{}{{% else %}}{}{{% "
      "endif %}}"
      "{{% endfor %}}{{% if add_generation_prompt %}}{{{{ {} }}}}{{% endif %}}",
      chat_template_label({format->name, options.system_prompt}), with_frame("messages[0].content"),
      fallback, quoted(format->start), is_own_turn ? " + system" : "", framed(format->user, user),
      framed(format->assistant,
             fmt::format("({} if loop.last else '') + turn.content", quoted(format->answer_start))),
      quoted(opening));
}

std::vector<TokenId> all_end_ids(const ModelDescription& description) {
  const Vocabulary& vocabulary = description.vocabularies.target;
  PromptOptions options = PromptOptions::from(description.pipeline.options);
  if (options.chat_format == kUnknownChatFormat) options.chat_format = "none";
  std::vector<TokenId> ids = options.end_ids(vocabulary);
  ids.insert(ids.begin(), vocabulary.specials().end);
  return ids;
}

}  // namespace onmt
