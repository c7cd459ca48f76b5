#include "onmt/preprocess/options/transform_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/recipe/yaml_recipe.h"
#include "transforms/filter_too_long.h"
#include "transforms/unicode.h"

namespace onmt {
namespace {

constexpr std::size_t kDefaultMaxTokens = 192;
constexpr int kDefaultSubwords = 32000;

// The side's key, or the source's if that is unset.
std::string key_or_sources(const Settings& settings, Side side, std::string_view name) {
  const std::string key = fmt::format("{}_{}", side_name(side), name);
  return settings.has(key) ? key : fmt::format("src_{}", name);
}

Words checked_scripts(Words names, std::string_view key) {
  for (const std::string& name : names) {
    if (find_script(name)) continue;
    throw UsageError(fmt::format(
        "{}: Unicode has no script '{:.80}'; its names are like Latin, Cyrillic and Han", key,
        name));
  }
  return names;
}

bool assign(const Words& words, Words& value) {
  value = words;
  return true;
}

bool assign(const Words& words, std::string& value) {
  value = join_tokens(words);
  return words.size() == 1 && count_tokens(value) == 1 && value == trim_spaces(value) &&
         !may_need_flattening(value);
}

bool assign(const Words& words, bool& value) {
  const auto parsed = parse_boolean(join_tokens(words));
  value = parsed.value_or(false);
  return parsed.has_value();
}

void set_tokenizer_option(OnmtTokenizerSettings& tokenizer, const std::string& name,
                          const Words& words, std::string_view key) {
  std::vector<std::string_view> names;
  for_each_tokenizer_option(tokenizer, [&](std::string_view known, auto& value) {
    names.push_back(known);
    if (known != name || assign(words, value)) return;
    throw UsageError(fmt::format("{}: {} cannot be '{:.80}'", key, name, join_tokens(words)));
  });
  // The Tokenizer's other switches do nothing while they are off.
  const Words switches = split_tokens(
      "case_markup case_feature soft_case_regions support_prior_joiners with_separators "
      "allow_isolated_marks");
  const bool is_switch = std::ranges::count(switches, name) > 0;
  if (std::ranges::count(names, name) > 0 ||
      (is_switch && parse_boolean(join_tokens(words)) == false)) {
    return;
  }
  throw UsageError(fmt::format("{}: '{:.80}' is not implemented{}", key, name,
                               is_switch ? "" : suggestion(name, names)));
}

OnmtTokenizerSettings tokenizer_settings(const Settings& settings, Side side, SubwordType type) {
  const std::string key = key_or_sources(settings, side, "onmttok_kwargs");
  OnmtTokenizerSettings tokenizer;
  for (const auto& [name, words] : parse_mapping(settings.text_or(key, "{}"), key)) {
    if (words != Words{"None"}) set_tokenizer_option(tokenizer, name, words, key);
  }
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw UsageError(fmt::format("{}: {}", key, rule));
  };
  require(std::ranges::count(split_tokens("none space char conservative aggressive"),
                             tokenizer.mode) > 0,
          "mode must be one of none, space, char, conservative, aggressive");
  require(!tokenizer.joiner_annotate || !tokenizer.spacer_annotate,
          "set joiner_annotate or spacer_annotate, not both");
  require(tokenizer.joiner_annotate || !tokenizer.joiner_new, "joiner_new needs joiner_annotate");
  require(tokenizer.spacer_annotate || !tokenizer.spacer_new, "spacer_new needs spacer_annotate");
  require(type != SubwordType::bpe || tokenizer.mode != "none",
          "BPE works on words, so mode must be space, conservative or aggressive");
  checked_scripts(tokenizer.segment_alphabet, key);
  return tokenizer;
}

SubwordType subword_type(const Settings& settings, Side side, const PipelineSettings& pipeline) {
  const std::string key = key_or_sources(settings, side, "subword_type");
  const std::string named = settings.text_or(key, "none");
  if (pipeline.uses(kOnmtTokenize)) {
    if (named == "none") return SubwordType::none;
    return named == "bpe" ? SubwordType::bpe : SubwordType::sentencepiece;
  }
  const bool is_bpe = pipeline.uses(kBpe);
  if (named != "none" && (named == "bpe") != is_bpe) {
    throw UsageError(
        fmt::format("{} is {}, which the transforms do not use; remove it", key, named));
  }
  return is_bpe ? SubwordType::bpe : SubwordType::sentencepiece;
}

void read_side(const Settings& settings, Side side, PipelineSettings& pipeline) {
  const std::string key = side_name(side) + '_';
  const auto tokens = [&](const char* name) {
    return split_tokens(settings.text_or(key + name, ""));
  };
  pipeline.max_tokens[side] = settings.count_or(key + "seq_length", kDefaultMaxTokens);
  pipeline.truncation[side] = settings.count_or(key + "seq_length_trunc", 0);
  if (pipeline.uses(kPrefix)) pipeline.prefixes[side] = tokens("prefix");
  if (pipeline.uses(kSuffix)) pipeline.suffixes[side] = tokens("suffix");
  pipeline.normalize.languages[side] = settings.text_or(key + "lang", "");
  if (!pipeline.tokenizes()) return;
  pipeline.subword_types[side] = subword_type(settings, side, pipeline);
  pipeline.sampling[side] = {.nbest = static_cast<int>(settings.integer(key + "subword_nbest")),
                             .alpha = settings.real(key + "subword_alpha")};
  if (pipeline.uses(kOnmtTokenize)) {
    pipeline.tokenizer[side] = tokenizer_settings(settings, side, pipeline.subword_types[side]);
  }
}

CleanSettings clean_settings(const Settings& settings) {
  return {.drops_equal_sides = settings.boolean("src_eq_tgt"),
          .drops_repeated_characters = settings.boolean("same_char"),
          .drops_repeated_words = settings.boolean("same_word"),
          .min_token_length = settings.real_or("avg_tok_min", -1),
          .max_token_length = settings.real_or("avg_tok_max", -1),
          .max_ratio = settings.real_or("src_tgt_ratio", -1),
          .allowed_scripts = checked_scripts(settings.words_or_none("scripts_ok"), "scripts_ok"),
          .banned_scripts = checked_scripts(settings.words_or_none("scripts_nok"), "scripts_nok")};
}

SubwordFile subword_file(const Settings& settings, const DataOptions& data, Side side) {
  SubwordFile file;
  for (const CorpusOptions& corpus : data.corpora) {
    const SubwordType type = corpus.pipeline.subword_types[side];
    if (type == SubwordType::none || file.type == type) continue;
    if (std::exchange(file.type, type) != SubwordType::none) {
      throw UsageError(
          "transforms: the corpora share one subword model, so BPE and "
          "SentencePiece cannot both be used");
    }
  }
  if (file.type == SubwordType::none) return file;
  const Path learned = with_suffix(
      data.save_data, file.type == SubwordType::bpe ? ".subwords.merges" : ".subwords.model");
  file.model = settings.text_or(key_or_sources(settings, side, "subword_model"), learned.string());
  const std::string key = side_name(side);
  if (settings.has(key + "_subword_vocab") && settings.count(key + "_vocab_threshold") > 0) {
    file.restriction = settings.text(key + "_subword_vocab");
    file.threshold = settings.count(key + "_vocab_threshold");
  }
  return file;
}

void add_idle_subword_options(const DataOptions& data, Side side, std::vector<IdleOptions>& idle) {
  const auto add = [&](std::string_view names, std::string_view reason) {
    const std::string prefix = side_name(side) + '_';
    idle.push_back({replace_all(names, "*", prefix), replace_all(reason, "*", prefix)});
  };
  const SubwordFile file = data.subwords ? data.subwords->files[side] : SubwordFile{};
  if (file.type == SubwordType::none) {
    add("*subword_model *subword_nbest *subword_alpha *subword_vocab *vocab_threshold",
        "no transform applies a subword model");
  } else if (file.restriction.empty()) {
    add("*subword_vocab", "*vocab_threshold is 0");
  }
  for (const CorpusOptions& corpus : data.corpora) {
    const PipelineSettings& pipeline = corpus.pipeline;
    if (pipeline.subword_types[side] != SubwordType::sentencepiece) continue;
    if (pipeline.sampling[side].alpha > 0 && !pipeline.samples_subwords(side)) {
      add("*subword_alpha", "SentencePiece samples only if *subword_nbest is -1 or above 1");
    }
    break;
  }
}

// Whether filtertoolong sees a side's final tokens, and drops it even at the truncated length.
bool drops_all_it_truncates(const PipelineSettings& pipeline, Side side) {
  const Tokens& names = pipeline.transforms;
  const auto filter = std::ranges::find(names, kFilterTooLong);
  const auto adds_tokens = [](const std::string& name) {
    return name == kPrefix || name == kSuffix || std::ranges::count(kTokenizers, name) > 0;
  };
  return filter != names.end() && std::none_of(filter, names.end(), adds_tokens) &&
         !FilterTooLong(pipeline).fits(side, pipeline.truncation[side]);
}

void add_idle_truncation(const DataOptions& data, Side side, std::vector<IdleOptions>& idle) {
  for (const CorpusOptions& corpus : data.corpora) {
    if (!drops_all_it_truncates(corpus.pipeline, side)) return;
  }
  idle.push_back(
      {side_name(side) + "_seq_length_trunc",
       fmt::format("filtertoolong drops a pair of that length; raise {}_seq_length{}",
                   side_name(side),
                   side == Side::target ? ", which counts the start and end tokens too" : "")});
}

}  // namespace

PipelineSettings pipeline_settings(const Settings& settings) {
  PipelineSettings pipeline{
      .transforms = settings.words_or_none("transforms"),
      .normalize = {.rewrites_penn_quotes = settings.boolean("penn"),
                    .moves_commas = settings.boolean("norm_quote_commas"),
                    .rewrites_numbers = settings.boolean("norm_numbers"),
                    .rewrites_wide_punctuation = settings.boolean("pre_replace_unicode_punct"),
                    .removes_controls = settings.boolean("post_remove_control_chars")},
      .clean = clean_settings(settings),
      .noise = {.uppercase_share = settings.real("upper_corpus_ratio"),
                .switchout_temperature = settings.real("switchout_temperature"),
                .drop_temperature = settings.real("tokendrop_temperature"),
                .mask_temperature = settings.real("tokenmask_temperature")},
      .ends_source = settings.boolean("add_source_eos")};
  const std::size_t others = pipeline.without(kTokenizers).transforms.size();
  if (pipeline.transforms.size() - others > 1) {
    throw UsageError(
        fmt::format("transforms: the text would be cut into subwords twice; list one of {}",
                    fmt::join(kTokenizers, ", ")));
  }
  for (const Side side : kSides) read_side(settings, side, pipeline);
  return pipeline;
}

std::optional<SubwordOptions> subword_options(const Settings& settings, const DataOptions& data) {
  SubwordOptions subwords{.files = {subword_file(settings, data, Side::source),
                                    subword_file(settings, data, Side::target)}};
  const auto& [source, target] = subwords.files;
  if (source.type == SubwordType::none && target.type == SubwordType::none) return std::nullopt;
  const bool tokenizes = data.any_uses(kTokenize);
  subwords.learn =
      settings.boolean("learn_subwords") || (tokenizes && !settings.has("src_subword_model"));
  for (const Side side : kSides) {
    const std::string key = key_or_sources(settings, side, "subword_model");
    if (subwords.files[side].type != SubwordType::none && !subwords.learn && !settings.has(key)) {
      throw UsageError(
          "the tokenizer needs src_subword_model or learn_subwords; the tokenize transform needs "
          "neither");
    }
  }
  if (subwords.learn && target.type != source.type) {
    throw UsageError(
        "learn_subwords learns one model for both sides, so src_subword_type and tgt_subword_type "
        "must be the same");
  }
  if (subwords.learn && target.model != source.model) {
    throw UsageError(
        "tgt_subword_model: a learned model serves both sides; remove this key, or "
        "give two existing models");
  }
  if (settings.has("learn_subwords_size") || !tokenizes) {
    subwords.size = static_cast<int>(settings.count_or("learn_subwords_size", kDefaultSubwords));
  }
  return subwords;
}

std::vector<IdleOptions> idle_transform_options(const DataOptions& data) {
  const std::vector<std::pair<std::string_view, std::string>> keys_by_transform{
      {kFilterTooLong, data.style == DataStyle::recipe ? "src_seq_length tgt_seq_length" : ""},
      {kPrefix, "src_prefix tgt_prefix"},
      {kSuffix, "src_suffix tgt_suffix"},
      {kOnmtTokenize, "src_onmttok_kwargs tgt_onmttok_kwargs"},
      {kNormalize,
       "penn norm_quote_commas norm_numbers pre_replace_unicode_punct post_remove_control_chars"},
      {kClean,
       "src_eq_tgt same_char same_word avg_tok_min avg_tok_max src_tgt_ratio scripts_ok "
       "scripts_nok"},
      {kUppercase, "upper_corpus_ratio"},
      {kSwitchOut, "switchout_temperature"},
      {kTokenDrop, "tokendrop_temperature"},
      {kTokenMask, "tokenmask_temperature"}};
  std::vector<IdleOptions> idle;
  for (const auto& [transform, keys] : keys_by_transform) {
    if (data.any_uses(transform)) continue;
    idle.push_back({keys, fmt::format("{} is not in transforms", transform)});
  }
  if (!data.subwords) {
    idle.push_back({"learn_subwords learn_subwords_size", "no transform applies a subword model"});
  } else if (!data.subwords->learn) {
    idle.push_back({"learn_subwords_size", "the subword model is given, not learned"});
  }
  if (std::ranges::none_of(data.corpora, &PipelineSettings::tokenizes, &CorpusOptions::pipeline)) {
    idle.push_back({"src_subword_type tgt_subword_type", "no tokenizer is in transforms"});
  }
  for (const Side side : kSides) {
    add_idle_subword_options(data, side, idle);
    add_idle_truncation(data, side, idle);
  }
  return idle;
}

}  // namespace onmt
