#include "onmt/formats/opennmt/run_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/vocabulary.h"
#include "onmt/log/log.h"
#include "onmt/model/spec_options.h"
#include "transforms/pipeline_options.h"

namespace onmt {
namespace {

constexpr std::string_view kModelKeys =
    "encoder_type decoder_type enc_layers dec_layers enc_hid_size dec_hid_size src_word_vec_size "
    "tgt_word_vec_size position_encoding position_encoding_type share_embeddings "
    "share_decoder_embeddings heads transformer_ff pos_ffn_activation_fn layer_norm norm_eps "
    "add_qkvbias add_ffnbias max_relative_positions rotary_interleave rotary_theta rotary_dim "
    "self_attn_type rnn_type input_feed bridge global_attention";
// OpenNMT-py's training takes these from each corpus, and never from the top level.
constexpr std::string_view kCorpusKeys =
    "src_prefix tgt_prefix src_suffix tgt_suffix src_lang tgt_lang penn norm_quote_commas "
    "norm_numbers pre_replace_unicode_punct post_remove_control_chars";
constexpr std::string_view kForTranslation =
    "sentencepiece bpe onmt_tokenize prefix suffix normalize";
constexpr std::string_view kForTraining =
    "filtertoolong clean uppercase switchout tokendrop tokenmask bart terminology inlinetags";
constexpr std::string_view kMarkKeys =
    "src_term_stoken tgt_term_stoken tgt_term_etoken max_tags paired_stag paired_etag isolated_tag";
constexpr std::string_view kEnd = kSpecialTokens[3];

// The value of a key, or null if the mapping lacks it.
const Json& member(const Json& mapping, std::string_view key) {
  static const Json missing;
  return mapping.contains(key) ? mapping.at(key) : missing;
}

std::string word_of(const Json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

bool is_listed(std::string_view names, std::string_view name) {
  return std::ranges::count(split_tokens(names), name) > 0;
}

// Our options that `opt` may set.
const std::vector<OptionSpec>& imported_rows() {
  static const std::vector<OptionSpec> all = [] {
    std::vector<OptionSpec> rows{option_kinds::boolean("share_vocab", "false", ""),
                                 option_kinds::text("src_lang", ""),
                                 option_kinds::text("tgt_lang", "")};
    for (const auto& more :
         {model_rows(), transformer_rows(), rnn_rows(), transform_rows(), subword_rows()})
      rows.insert(rows.end(), more.begin(), more.end());
    return rows;
  }();
  return all;
}

Settings default_settings() {
  Settings settings;
  settings.set_fallbacks(imported_rows());
  return settings;
}

// The value counts as a preset's: `opt` holds every option, and none should be reported as idle.
void put(Settings& settings, const std::string& key, const Json& value, const std::string& origin) {
  if (const std::string word = word_of(value); !word.empty())
    settings.set(*find_option(imported_rows(), key), {word}, Origin::preset, origin);
}

void refuse_other_architectures(const Json& opt, const std::string& origin) {
  const Json only_values{{"model_task", "seq2seq"},
                         {"model_type", "text"},
                         {"n_src_feats", 0},
                         {"copy_attn", false},
                         {"coverage_attn", false},
                         {"context_gate", nullptr},
                         {"global_attention_function", "softmax"},
                         {"generator_function", "softmax"},
                         {"relative_positions_buckets", 0},
                         {"sliding_window", 0},
                         {"num_experts", 0},
                         {"multiquery", false},
                         {"num_kv", 0},
                         {"parallel_residual", false}};
  for (const auto& [key, only] : only_values.items()) {
    const Json& value = member(opt, key);
    if (value.is_null() || value == only || (key == "num_kv" && value == member(opt, "heads")))
      continue;
    throw UsageError(fmt::format("{}: {} is {:.80}, which this release does not implement", origin,
                                 key, word_of(value)));
  }
}

Tokens transforms_of(const Json& corpus, const Json& opt) {
  Tokens names;
  for (const Json& name : member(corpus.contains("transforms") ? corpus : opt, "transforms"))
    names.push_back(word_of(name));
  return names;
}

std::vector<const Json*> training_corpora(const Json& opt, const std::string& origin) {
  constexpr std::size_t kMost = 10'000;
  std::vector<const Json*> corpora;
  if (const Json& data = member(opt, "data"); data.is_object()) {
    for (const auto& [name, corpus] : data.items()) {
      if (name != "valid") corpora.push_back(&corpus);
    }
  }
  if (corpora.size() > kMost || member(opt, "transforms").size() > 100)
    throw DataError(fmt::format("{} has too many corpora or transforms, so it is damaged", origin));
  // A converted model has no corpora, and says at the top level how it is to be used.
  if (corpora.empty()) corpora.push_back(&opt);
  return corpora;
}

Tokens translation_transforms(const Tokens& names, const std::string& origin) {
  Tokens kept;
  Tokens left_out;
  for (const std::string& name : names) {
    if (!is_listed(kForTranslation, name) && !is_listed(kForTraining, name)) {
      throw UsageError(fmt::format(
          "{}: the transform {:.80} is not implemented; to translate without it, list the others "
          "with -transforms, or give -transforms none",
          origin, name));
    }
    Tokens& list = is_listed(kForTranslation, name) ? kept : left_out;
    if (std::ranges::count(list, name) == 0) list.push_back(name);
  }
  if (!left_out.empty()) log::info("Only training used {}", fmt::join(left_out, ", "));
  return kept;
}

// With share_vocab, OpenNMT-py gives both sides the source's tokenizer, unless their lists differ.
std::string tokenizer_side(const Json& opt, Side side) {
  const auto agree = [&](const std::string& name) {
    return member(opt, "src_" + name) == member(opt, "tgt_" + name);
  };
  const bool is_shared =
      member(opt, "share_vocab") == true && agree("subword_vocab") && agree("vocab_threshold");
  return side_name(is_shared ? Side::source : side);
}

SubwordFile subword_file(const Json& opt, const std::string& side, SubwordType type) {
  if (type == SubwordType::none) return {};
  SubwordFile file{.type = type, .model = word_of(member(opt, side + "_subword_model"))};
  const Json& threshold = member(opt, side + "_vocab_threshold");
  if (threshold.is_number_integer() && threshold > 0) {
    file.restriction = word_of(member(opt, side + "_subword_vocab"));
    if (!file.restriction.empty()) file.threshold = threshold;
  }
  return file;
}

// Text cannot spell a special token here, but a source may end in the end token.
void take_special_affixes(PipelineSettings& pipeline, const std::string& origin) {
  Tokens suffix = pipeline.affix(kSuffix, Side::source);
  const auto later = std::ranges::find(pipeline.transforms, kSuffix);
  if (!suffix.empty() && suffix.back() == kEnd &&
      !PipelineSettings{.transforms = {later, pipeline.transforms.end()}}.tokenizes()) {
    suffix.pop_back();
    pipeline.set_affix(kSuffix, Side::source, std::move(suffix));
    pipeline.ends_source = true;
  }
  for (const Side side : kSides) {
    const Tokens affixes = pipeline.affixes(side);
    const auto special = std::ranges::find_if(affixes, is_special_token);
    if (special == affixes.end()) continue;
    throw UsageError(
        fmt::format("{}: {}_prefix or {}_suffix has the special token {}, which is not implemented",
                    origin, side_name(side), side_name(side), *special));
  }
}

Tokens tags_of(const std::vector<const Json*>& corpora, const PipelineSettings& pipeline) {
  Tokens tags;
  for (const Json* corpus : corpora) {
    for (const std::string& key : split_tokens("src_prefix tgt_prefix src_suffix tgt_suffix")) {
      if (pipeline.uses(key.substr(4))) append_tokens(word_of(member(*corpus, key)), tags);
    }
  }
  std::erase_if(tags, is_special_token);
  std::ranges::sort(tags);
  tags.erase(std::ranges::unique(tags).begin(), tags.end());
  return tags;
}

Marks marks_of(const std::vector<const Json*>& corpora, const Json& opt,
               const std::string& origin) {
  Tokens names;
  for (const TransformDescriptor& each : transform_table()) {
    const auto uses_it = [&](const Json* corpus) {
      return std::ranges::count(transforms_of(*corpus, opt), each.name) > 0;
    };
    if (each.add_marks != nullptr && std::ranges::any_of(corpora, uses_it))
      names.emplace_back(each.name);
  }
  if (names.empty()) return {};
  Settings settings = default_settings();
  settings.set(*find_option(imported_rows(), "transforms"), names, Origin::preset, origin);
  for (const std::string& key : split_tokens(kMarkKeys))
    put(settings, key, member(opt, key), origin);
  Marks marks = pipeline_settings(settings).marks;
  marks.follows_opennmt_py = true;
  return marks;
}

}  // namespace

ModelSpec opennmt_model_spec(const Json& opt, const std::string& origin) {
  refuse_other_architectures(opt, origin);
  Settings settings = default_settings();
  put(settings, "share_vocab", true, origin);  // The caller compares the vocabularies.
  for (const std::string& key : split_tokens(kModelKeys))
    put(settings, key, member(opt, key), origin);
  for (const auto& [joint, keys] : {std::pair("layers", "enc_layers dec_layers"),
                                    {"hidden_size", "enc_hid_size dec_hid_size"},
                                    {"word_vec_size", "src_word_vec_size tgt_word_vec_size"}}) {
    const Json& size = member(opt, joint);
    if (!size.is_number() || size <= 0) continue;
    for (const std::string& key : split_tokens(keys)) put(settings, key, size, origin);
  }
  const bool is_transformer = settings.text("decoder_type") == "transformer";
  const std::int64_t relative = is_transformer ? settings.integer("max_relative_positions") : 0;
  if (relative != 0 && settings.boolean("position_encoding")) {
    throw UsageError(fmt::format(
        "{}: position_encoding together with max_relative_positions is not implemented", origin));
  }
  if (relative < 0 && !opt.contains("rotary_interleave")) {
    throw UsageError(
        fmt::format("{} has rotary positions, and is too old to say whether they interleave; set "
                    "rotary_interleave in its opt",
                    origin));
  }
  try {
    return read_model_spec(settings);
  } catch (const UsageError& error) {
    throw UsageError(
        fmt::format("{} has a model that this release cannot run: {}", origin, error.what()));
  }
}

OpennmtTokenization opennmt_tokenization(const Json& opt, const std::optional<Tokens>& transforms,
                                         const std::string& origin) {
  const std::vector<const Json*> corpora = training_corpora(opt, origin);
  const auto tokenized = std::ranges::find_if(corpora, [&](const Json* corpus) {
    return PipelineSettings{.transforms = transforms_of(*corpus, opt)}.tokenizes();
  });
  const Json& corpus = tokenized == corpora.end() ? *corpora.front() : **tokenized;
  const Tokens names =
      translation_transforms(transforms.value_or(transforms_of(corpus, opt)), origin);

  Settings settings = default_settings();
  settings.set(*find_option(imported_rows(), "transforms"), names, Origin::preset, origin);
  for (const std::string& key : split_tokens(kCorpusKeys))
    put(settings, key, member(corpus, key), origin);
  for (const Side side : kSides) {
    if (std::ranges::count(names, kOnmtTokenize) == 0) break;
    for (const char* name : {"_subword_type", "_onmttok_kwargs"})
      put(settings, side_name(side) + name, member(opt, tokenizer_side(opt, side) + name), origin);
  }
  OpennmtTokenization tokenization{.pipeline = pipeline_settings(settings).for_translation()};
  tokenization.pipeline.tags = tags_of(corpora, tokenization.pipeline);
  tokenization.pipeline.marks = marks_of(corpora, opt, origin);
  take_special_affixes(tokenization.pipeline, origin);
  for (const Side side : kSides) {
    if (const Tokens prefix = tokenization.pipeline.affix(kPrefix, side); !prefix.empty())
      log::info("Translation's {}_prefix defaults to {}", side_name(side), join_tokens(prefix));
    tokenization.files[side] =
        subword_file(opt, tokenizer_side(opt, side), tokenization.pipeline.subword_types[side]);
  }
  return tokenization;
}

}  // namespace onmt
