#include "onmt/formats/huggingface/folder_tokenizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "data/base/errors.h"
#include "data/input/line_reader.h"
#include "onmt/log/log.h"
#include "transforms/subwords/json_conversion.h"
#include "transforms/subwords/json_tokenizer.h"

namespace onmt {
namespace {

// The tokens that were added to a tokenizer which has no tokenizer.json, as that file lists them.
Json added_in_settings(ModelFolder& folder) {
  Json added = Json::array();
  const ModelConfig settings = folder.read_optional("tokenizer_config.json");
  const Json described = settings.json().value("added_tokens_decoder", Json::object());
  for (const auto& [id, token] : described.items()) {
    if (!token.is_object())
      settings.refuse("added_tokens_decoder", "malformed", "must describe each token");
    added.push_back(token);
    added.back()["id"] = parse_number<std::uint32_t>(id).value_or(UINT32_MAX);
  }
  if (!added.empty()) return added;
  const ModelConfig older = folder.read_optional("added_tokens.json");
  for (const auto& [token, id] : older.json().items())
    added.push_back({{"id", id}, {"content", token}});
  return added;
}

// Adds those whose ids come after the tokenizer's own.
void add_later_tokens(ModelFolder& folder, std::size_t own, Json& tokenizer) {
  for (const Json& token : added_in_settings(folder)) {
    if (token["id"] >= own) tokenizer["added_tokens"].push_back(token);
  }
}

// The id that the generation settings or else config.json give under the key; -1 if neither does.
TokenId configured_id(ModelFolder& folder, const char* key, std::int64_t rows) {
  const Json fallback = folder.read_config().scalar(key, -1);
  return static_cast<TokenId>(folder.read_generation_config().integer(key, -1, rows - 1, fallback));
}

// A model that was tuned for one pair of languages names them in its settings.
void take_default_languages(ModelFolder& folder, const Tokens& tokens, PublishedOptions& options) {
  const ModelConfig settings = folder.read_optional("tokenizer_config.json");
  const auto named = [&](const char* key) {
    const Json name = settings.scalar(key, "");
    return name.is_string() ? name.get<std::string>() : "";
  };
  if (options.needs_language(Side::source)) options.source_language = named("src_lang");
  if (!options.needs_language(Side::target)) return;
  options.target_language = named("tgt_lang");
  for (const char* key : {"forced_bos_token_id", "decoder_start_token_id"}) {
    const TokenId id = configured_id(folder, key, std::ssize(tokens));
    if (id >= 0 &&
        std::ranges::count(options.language_tokens, tokens[static_cast<std::size_t>(id)]) > 0)
      options.target_language = tokens[static_cast<std::size_t>(id)];
  }
}

void warn_of_other_settings(const ModelConfig& settings) {
  const Json neutral = parse_json(R"({"num_beam_groups": 1, "diversity_penalty": 0, "typical_p": 1,
      "encoder_no_repeat_ngram_size": 0, "encoder_repetition_penalty": 1, "suppress_tokens": [],
      "begin_suppress_tokens": [], "sequence_bias": [], "force_words_ids": [], "penalty_alpha": 0,
      "exponential_decay_length_penalty": [], "num_return_sequences": 1, "min_p": 0, "bad_words_ids": []})");
  const Json only_padding = Json::array({Json::array({settings.scalar("pad_token_id")})});
  for (const auto& [key, value] : neutral.items()) {
    const Json given = settings.json().value(key, Json());
    if (!given.is_null() && given != value && given != only_padding)
      log::warning("{}: {} is not implemented, so translations may differ", settings.name(), key);
  }
}

}  // namespace

void FolderTokenizer::find_languages(const std::string& pattern) {
  constexpr std::size_t kLongest = 32;
  const std::regex form(pattern);
  std::ranges::copy_if(
      tokens, std::back_inserter(options.language_tokens), [&](const std::string& token) {
        return token.size() <= kLongest && token.find_first_of("_<") != std::string::npos &&
               std::regex_match(token, form);
      });
}

FolderTokenizer tokenizer_from_json(Json tokenizer, const Json& pre_tokenizer, const Path& origin) {
  if (!pre_tokenizer.is_null()) tokenizer["pre_tokenizer"] = pre_tokenizer;
  // The value is dropped before the text is parsed again, since each can take a hundred megabytes.
  std::string bytes = std::exchange(tokenizer, {}).dump();
  const auto model = std::make_shared<const JsonTokenizer>(std::move(bytes), origin.string());
  return {.model = model, .tokens = model->tokens()};
}

FolderTokenizer read_tokenizer_json(ModelFolder& folder, const Json& pre_tokenizer) {
  const Path path = folder.input("tokenizer.json");
  return tokenizer_from_json(read_json_mapping(path), pre_tokenizer, path);
}

FolderTokenizer read_tokenizer_json_or_pieces(ModelFolder& folder, std::string_view name,
                                              const std::function<Tokens(Tokens)>& id_map,
                                              const Json& pre_tokenizer) {
  if (folder.has("tokenizer.json") || !folder.has(name))
    return read_tokenizer_json(folder, pre_tokenizer);
  const SharedSubwordModel pieces = folder.read_sentence_piece(name);
  const Tokens tokens = id_map(sentence_piece_tokens(*pieces));
  Json tokenizer = json_of_sentence_piece(*pieces, tokens);
  add_later_tokens(folder, tokens.size(), tokenizer);
  return tokenizer_from_json(std::move(tokenizer), pre_tokenizer, folder.path() / name);
}

FolderTokenizer read_byte_level_bpe(ModelFolder& folder) {
  const Json vocabulary = read_json_mapping(folder.input("vocab.json"));
  Json merges = Json::array();
  const Path path = folder.input("merges.txt");
  LineReader reader(File::open(path));
  for (std::string_view line; reader.next(line);) {
    if (!line.empty() && !line.starts_with("#version")) merges.push_back(line);
  }
  if (merges.empty()) throw DataError(fmt::format("{} has no merges", path.string()));
  const bool adds_space =
      folder.read_optional("tokenizer_config.json").boolean("add_prefix_space", false);
  const Json bytes{{"type", "ByteLevel"}, {"add_prefix_space", adds_space}, {"trim_offsets", true}};
  Json tokenizer{{"version", "1.0"},
                 {"added_tokens", Json::array()},
                 {"pre_tokenizer", bytes},
                 {"decoder", bytes},
                 {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", merges}}}};
  for (const char* special : {"<s>", "<pad>", "</s>", "<unk>", "<mask>"}) {
    if (vocabulary.contains(special))
      tokenizer["added_tokens"].push_back(special_token_entry(special, vocabulary[special]));
  }
  add_later_tokens(folder, vocabulary.size(), tokenizer);
  return tokenizer_from_json(std::move(tokenizer), {}, path);
}

void fit_to_rows(FolderTokenizer& tokenizer, std::int64_t rows, const ModelFolder& folder) {
  const auto json = std::dynamic_pointer_cast<const JsonTokenizer>(tokenizer.model);
  const auto count = static_cast<std::size_t>(rows);
  Tokens& tokens = tokenizer.tokens;
  bool fits = count <= (2 * tokens.size()) + 256;
  for (std::size_t id = count; id < tokens.size(); ++id)
    fits = fits && json && !json->is_ordinary(tokens[id]) &&
           std::ranges::count(tokenizer.options.language_tokens, tokens[id]) == 0;
  if (!fits) {
    throw DataError(fmt::format(
        "the tokenizer in {} has {} tokens and the model has {}, so it is another model's",
        folder.path().string(), tokens.size(), rows));
  }
  tokens.resize(count);
  name_fillers(tokens);
}

Tokens with_fairseq_specials(Tokens pieces) {
  pieces.erase(pieces.begin(), pieces.begin() + std::min<std::ptrdiff_t>(3, std::ssize(pieces)));
  pieces.insert(pieces.begin(), {"<s>", "<pad>", "</s>", "<unk>"});
  return pieces;
}

ModelDescription describe_published(ModelFolder& folder, const ModelSpec& spec,
                                    FolderTokenizer tokenizer, std::int64_t rows) {
  fit_to_rows(tokenizer, rows, folder);
  PublishedOptions& options = tokenizer.options;
  if (options.needs_language(Side::target) && options.language_tokens.empty())
    throw DataError(
        fmt::format("the tokenizer in {} has no language tokens", folder.path().string()));
  const auto id = [&](const char* key, std::string_view usual) {
    const TokenId configured = configured_id(folder, key, rows);
    if (const TokenId found = configured >= 0 ? configured : find_token(tokenizer.tokens, usual);
        found >= 0)
      return found;
    throw DataError(
        fmt::format("{} has neither {} nor the token {}", folder.path().string(), key, usual));
  };
  const SpecialIds specials{
      .unknown = id("unk_token_id", "<unk>"),
      .padding = id("pad_token_id", "<pad>"),
      .start = id("decoder_start_token_id", spec.attention.buckets > 0 ? "<pad>" : "</s>"),
      .end = id("eos_token_id", "</s>")};
  take_default_languages(folder, tokenizer.tokens, options);
  const SubwordType type = tokenizer.model->type();
  const TagStyle style = options.style();
  if (const TokenId forced =
          configured_id(folder, "forced_bos_token_id", std::ssize(tokenizer.tokens));
      forced >= 0) {
    const std::string& token = tokenizer.tokens[static_cast<std::size_t>(forced)];
    if (token != (style == TagStyle::bos ? "<s>" : options.target_language))
      log::warning(
          "{}: forced_bos_token_id is not implemented for {:.40}, so translations may differ",
          folder.read_generation_config().name(), token);
  }
  // Transformers does not clean up after BPE, even if it is told to.
  options.cleans_up_spaces =
      folder.read_optional("tokenizer_config.json")
          .boolean("clean_up_tokenization_spaces", false) &&
      (type != SubwordType::huggingface || model_as<JsonTokenizer>(tokenizer.model)->is_unigram());
  PipelineSettings pipeline{
      .transforms = {std::string(kPrefix),
                     std::string(type == SubwordType::huggingface ? kHuggingFaceTokenize
                                                                  : kM2m100)},
      .subword_types = {type, type},
      .subword_models = {tokenizer.model, tokenizer.model},
      .ends_source = style != TagStyle::language_last && style != TagStyle::language_starts};
  options.store_in(pipeline.options);
  const Vocabulary vocabulary(std::move(tokenizer.tokens), specials);
  Vocabularies vocabularies{vocabulary, vocabulary};
  if (!options.target_language.empty()) vocabularies = options.with_start_token(vocabularies);
  const bool has_opening = style >= TagStyle::bos && style <= TagStyle::language_last;
  return {.options = spec,
          .vocabularies = std::move(vocabularies),
          .pipeline = std::move(pipeline),
          .search = read_search_defaults(folder, has_opening ? 1 : 0)};
}

std::map<std::string, std::string> read_search_defaults(ModelFolder& folder, std::int64_t opening) {
  const ModelConfig settings = folder.read_generation_config();
  warn_of_other_settings(settings);
  std::map<std::string, std::string> search{
      {"beam_size", std::to_string(settings.integer("num_beams", 1, 1024, 1))},
      {"beam_rule",
       settings.scalar("early_stopping") == true ? "transformers-early" : "transformers"}};
  const auto copy = [&](const char* theirs, const char* ours, const Json& neutral) {
    if (const Json value = settings.scalar(theirs, neutral); value != neutral)
      search[ours] = value.dump();
  };
  copy("length_penalty", "alpha", 1);
  copy("no_repeat_ngram_size", "block_ngram_repeat", 0);
  copy("repetition_penalty", "repetition_penalty", 1);
  if (settings.boolean("do_sample", false)) {
    const std::int64_t top_k = settings.integer("top_k", 0, INT32_MAX, 50);
    search["random_sampling_topk"] = std::to_string(top_k == 0 ? -1 : top_k);
    copy("top_p", "random_sampling_topp", 1);
    copy("temperature", "random_sampling_temp", 1);
  }
  // Their lengths count the opening, and without "new" in the name the start token too.
  const auto length = [&](const std::string& bound) {
    const std::int64_t whole = settings.integer(bound + "_length", 0, INT32_MAX, 0);
    return settings.integer(bound + "_new_tokens", -1, INT32_MAX, whole - 1) - opening;
  };
  if (length("min") > 0) search["min_length"] = std::to_string(length("min"));
  // An end token that is forced at the limit takes the last place.
  if (const std::int64_t most =
          length("max") - (settings.scalar("forced_eos_token_id").is_null() ? 0 : 1);
      most > 0) {
    search["max_length"] = std::to_string(most);
    search["max_length_ratio"] = "0";
  }
  return search;
}

}  // namespace onmt
