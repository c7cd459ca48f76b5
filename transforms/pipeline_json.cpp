#include "transforms/pipeline_json.h"

#include "data/base/checksum.h"

namespace onmt {

NLOHMANN_JSON_SERIALIZE_ENUM(SubwordType, {{SubwordType::none, "none"},
                                           {SubwordType::sentencepiece, "sentencepiece"},
                                           {SubwordType::bpe, "bpe"}})

namespace {

template <class Settings, class Visit>
void for_each_setting_of_side(Settings& settings, Side side, const Visit& visit) {
  const std::string key = side_name(side) + '_';
  if (settings.uses(kFilterTooLong)) visit(key + "seq_length", settings.max_tokens[side]);
  if (settings.truncation[side] > 0) visit(key + "seq_length_trunc", settings.truncation[side]);
  if (settings.uses(kPrefix)) visit(key + "prefix", settings.prefixes[side]);
  if (settings.uses(kSuffix)) visit(key + "suffix", settings.suffixes[side]);
  if (settings.uses(kNormalize)) visit(key + "lang", settings.normalize.languages[side]);
  if (settings.tokenizes()) visit(key + "subword_type", settings.subword_types[side]);
  if (settings.samples_subwords(side)) {
    visit(key + "subword_nbest", settings.sampling[side].nbest);
    visit(key + "subword_alpha", settings.sampling[side].alpha);
  }
  if (settings.uses(kClean)) {
    visit(key + "scripts", settings.clean.sampled[side].scripts);
    visit(key + "has_spaces", settings.clean.sampled[side].has_spaces);
  }
  if (!settings.uses(kOnmtTokenize)) return;
  for_each_tokenizer_option(settings.tokenizer[side], [&](const char* name, auto& value) {
    visit(key + "onmttok_kwargs." + name, value);
  });
}

// Earlier settings decide which of the later ones are visited.
template <class Settings, class Visit>
void for_each_setting(Settings& settings, const Visit& visit) {
  visit("transforms", settings.transforms);
  visit("tags", settings.tags);
  for (const Side side : kSides) for_each_setting_of_side(settings, side, visit);
  if (settings.uses(kNormalize)) {
    visit("penn", settings.normalize.rewrites_penn_quotes);
    visit("norm_quote_commas", settings.normalize.moves_commas);
    visit("norm_numbers", settings.normalize.rewrites_numbers);
    visit("pre_replace_unicode_punct", settings.normalize.rewrites_wide_punctuation);
    visit("post_remove_control_chars", settings.normalize.removes_controls);
  }
  if (settings.uses(kClean)) {
    visit("src_eq_tgt", settings.clean.drops_equal_sides);
    visit("same_char", settings.clean.drops_repeated_characters);
    visit("same_word", settings.clean.drops_repeated_words);
    visit("avg_tok_min", settings.clean.min_token_length);
    visit("avg_tok_max", settings.clean.max_token_length);
    visit("src_tgt_ratio", settings.clean.max_ratio);
    visit("scripts_ok", settings.clean.allowed_scripts);
    visit("scripts_nok", settings.clean.banned_scripts);
  }
  auto& noise = settings.noise;
  if (settings.uses(kUppercase)) visit("upper_corpus_ratio", noise.uppercase_share);
  if (settings.uses(kSwitchOut)) visit("switchout_temperature", noise.switchout_temperature);
  if (settings.uses(kTokenDrop)) visit("tokendrop_temperature", noise.drop_temperature);
  if (settings.uses(kTokenMask)) visit("tokenmask_temperature", noise.mask_temperature);
}

}  // namespace

Json pipeline_to_json(const PipelineSettings& settings) {
  Json json;
  for_each_setting(settings, [&](const std::string& key, const auto& value) { json[key] = value; });
  // Left out if false, so that the digests of other pipelines do not depend on it.
  if (settings.ends_source) json["add_source_eos"] = true;
  return json;
}

PipelineSettings pipeline_from_json(const Json& json) {
  PipelineSettings settings;
  for_each_setting(settings,
                   [&](const std::string& key, auto& value) { json.at(key).get_to(value); });
  settings.ends_source = json.value("add_source_eos", false);
  return settings;
}

std::string pipeline_digest(const PipelineSettings& settings) {
  std::string text = pipeline_to_json(settings).dump();
  for (const Side side : kSides) {
    const SharedSubwordModel& model = settings.subword_models[side];
    if (!model) continue;
    text += to_hex(checksum(model->bytes())) + to_hex(checksum(join_tokens(model->restriction())));
  }
  return to_hex(checksum(text));
}

}  // namespace onmt
