#include "transforms/pipeline_json.h"

#include "data/base/checksum.h"
#include "data/base/json.h"

namespace onmt {

NLOHMANN_JSON_SERIALIZE_ENUM(SubwordType, {{SubwordType::none, "none"},
                                           {SubwordType::sentencepiece, "sentencepiece"},
                                           {SubwordType::bpe, "bpe"},
                                           {SubwordType::huggingface, "huggingface"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Marks, terms, tags, follows_opennmt_py)

namespace {

// Visits the key and value of each stored setting that is not a transform's own option. Earlier
// settings decide which of the later ones are visited.
template <class Stored, class Visit>
void for_each_shared_setting(Stored& settings, const Visit& visit) {
  visit("transforms", settings.transforms);
  visit("tags", settings.tags);
  for (const Side side : kSides) {
    const std::string key = side_name(side) + '_';
    if (settings.truncation[side] > 0) visit(key + "seq_length_trunc", settings.truncation[side]);
    if (settings.tokenizes()) visit(key + "subword_type", settings.subword_types[side]);
    if (!settings.samples_subwords(side)) continue;
    visit(key + "subword_nbest", settings.sampling[side].nbest);
    visit(key + "subword_alpha", settings.sampling[side].alpha);
  }
}

// Every option of the transforms in use, with its default where the settings have no value.
OptionValues options_in_use(const PipelineSettings& settings) {
  OptionValues values;
  for (const TransformDescriptor* each : settings.descriptors()) {
    for (const auto& [key, fallback] : each->options.defaults) {
      const auto found = settings.options.find(key);
      values[key] = found == settings.options.end() ? fallback : found->second;
    }
  }
  return values;
}

// Stored keys such as src_onmttok_kwargs.mode are the entries of a mapping, and are joined again.
std::map<std::string, std::string> as_recipe_values(const Json& stored) {
  std::map<std::string, std::string> values;
  std::map<std::string, Json> mappings;
  for (const auto& [key, value] : stored.items()) {
    if (key == "transforms" || key == "tags" || key == "marks") continue;
    if (const std::size_t dot = key.find('.'); dot != std::string::npos) {
      mappings[key.substr(0, dot)][key.substr(dot + 1)] = value;
    } else if (value.is_array()) {
      values[key] = join_tokens(value.get<Tokens>());
    } else {
      values[key] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  for (const auto& [key, mapping] : mappings) values[key] = mapping.dump();
  return values;
}

}  // namespace

Json pipeline_values(const PipelineSettings& settings) {
  Json json;
  for_each_shared_setting(settings,
                          [&](const std::string& key, const auto& value) { json[key] = value; });
  for (const auto& option : options_in_use(settings)) {
    std::visit([&](const auto& value) { json[option.first] = value; }, option.second);
  }
  if (!settings.marks.empty()) json["marks"] = settings.marks;
  json["add_source_eos"] = settings.ends_source;
  return json;
}

Json pipeline_to_json(const PipelineSettings& settings) {
  Json json = pipeline_values(settings);
  if (!settings.ends_source) json.erase("add_source_eos");
  const OptionValues values = options_in_use(settings);
  for (const TransformDescriptor* each : settings.descriptors()) {
    for (const std::string& key : each->options.stored_only_if_set) {
      if (values.at(key) == each->options.defaults.at(key)) json.erase(key);
    }
  }
  return json;
}

PipelineSettings pipeline_from_json(const Json& json) {
  PipelineSettings settings;
  for_each_shared_setting(settings,
                          [&](const std::string& key, auto& value) { json.at(key).get_to(value); });
  settings.options = options_in_use(settings);
  for (auto& option : settings.options) {
    if (!json.contains(option.first)) continue;
    std::visit([&](auto& value) { json.at(option.first).get_to(value); }, option.second);
  }
  settings.ends_source = json.value("add_source_eos", false);
  settings.marks = json.value("marks", Marks());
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

std::map<std::string, std::string> inherited_options(
    const PipelineSettings& stored, const PipelineSettings& named,
    const std::function<bool(const std::string&)>& is_stated) {
  const TransformDescriptor* tokenizer = stored.find_tokenizer();
  std::map<std::string, std::string> values = as_recipe_values(pipeline_to_json(stored));
  std::erase_if(values, [&](const auto& option) {
    const std::string& key = option.first;
    if (is_stated(key)) return true;
    if (tokenizer == nullptr) return false;
    const bool is_type = key.ends_with("_subword_type");
    if (!is_type && find_option(tokenizer->options.rows, key) == nullptr) return false;
    // A tokenizer's options pass only to the same tokenizer, and its kind of model only if that is
    // a choice. Where the recipe sets the source's key, that value stands for the target too.
    return !named.uses(tokenizer->name) ||
           (is_type && tokenizer->tokenizer.subword_type != SubwordType::none) ||
           (key.starts_with("tgt_") && is_stated("src" + key.substr(3)));
  });
  return values;
}

}  // namespace onmt
