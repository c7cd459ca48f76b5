#include "onmt/serve/configuration.h"

#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <sstream>

#include "data/base/errors.h"
#include "data/input/languages.h"
#include "data/input/line_reader.h"
#include "data/options/values.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/inference/jobs/model_defaults.h"
#include "onmt/log/log.h"
#include "onmt/recipe/command_line.h"

namespace onmt {
namespace {

using Keys = std::map<std::string, Words>;

struct EntryKeys {
  Keys keys;
  std::map<std::string, Path> glossaries;
  std::string place;
};

[[noreturn]] void refuse_node(const Path& file, const YAML::Node& node, std::string_view cause) {
  throw UsageError(fmt::format("{}:{}: {}", file.string(), node.Mark().line + 1, cause));
}

Words words_of(const YAML::Node& value) {
  return value.IsSequence() ? value.as<Words>() : Words{value.as<std::string>()};
}

// Returns the list of models, if this mapping has one.
YAML::Node add_keys(const Path& file, const YAML::Node& mapping, EntryKeys& entry) {
  if (!mapping.IsMap()) refuse_node(file, mapping, "this must be a mapping of keys to values");
  YAML::Node models;
  for (const auto& pair : mapping) {
    const auto key = pair.first.as<std::string>();
    const YAML::Node& value = pair.second;
    if (key == "models" && value.IsSequence() && value.size() > 0 && value[0].IsMap()) {
      models = value;
    } else if (key == "glossaries") {
      for (const auto& [name, path] : value.as<std::map<std::string, std::string>>())
        entry.glossaries[name] = path;
    } else if (key == "tokenizer") {
      entry.keys[key] = {};
    } else if (key == "opt" && value.IsMap()) {
      for (const auto& own : value) entry.keys[own.first.as<std::string>()] = words_of(own.second);
    } else if (!value.IsNull()) {
      if (!entry.keys.emplace(key == "models" ? "model" : key, words_of(value)).second)
        refuse_node(file, pair.first, fmt::format("{:.80} is given twice", key));
    }
  }
  return models;
}

// The first is the top of the file.
std::vector<EntryKeys> read_entries(const Path& file) {
  std::vector<EntryKeys> entries(1);
  try {
    const YAML::Node models = add_keys(file, YAML::Load(read_text_file(file, 1 << 20)), entries[0]);
    for (const YAML::Node& model : models) {
      entries.push_back({.place = fmt::format("{}:{}: ", file.string(), model.Mark().line + 1)});
      if (!add_keys(file, model, entries.back()).IsNull())
        refuse_node(file, model, "a model cannot hold models");
    }
  } catch (const YAML::Exception& error) {
    throw UsageError(fmt::format("{}:{}: {}", file.string(), error.mark.line + 1, error.msg));
  }
  return entries;
}

Recipe parse_keys(Command command, const Keys& keys) {
  Words arguments;
  for (const auto& [key, words] : keys) {
    if (words.size() == 1 && !words[0].empty()) {
      arguments.push_back(fmt::format("--{}={}", key, words[0]));
    } else if (!words.empty()) {
      arguments.push_back("--" + key);
      arguments.insert(arguments.end(), words.begin(), words.end());
    }
  }
  std::ostringstream help;
  std::optional<Recipe> recipe = parse_command_line(command, arguments, help);
  if (!recipe) throw UsageError("help, version and save_config are only valid as flags");
  return std::move(*recipe);
}

std::optional<std::string> take_key(Keys& keys, const std::string& key) {
  const auto node = keys.extract(key);
  return node ? std::optional(fmt::format("{}", fmt::join(node.mapped(), " "))) : std::nullopt;
}

std::int64_t take_number(Keys& keys, const std::string& key, std::int64_t otherwise) {
  const std::string text = take_key(keys, key).value_or(std::to_string(otherwise));
  const auto number = parse_number<std::int32_t>(text);
  if (!number)
    throw UsageError(fmt::format("{} is '{:.40}', but must be a whole number", key, text));
  return *number;
}

std::string signature_of(const ModelEntry& model, const Keys& keys) {
  std::string signature = fmt::format("{} {} {}", model.id, model.n_best, keys);
  const auto add = [&](const std::optional<Path>& file) {
    if (!file) return;
    std::error_code missing;
    signature += fmt::format(" {} {}", file->string(),
                             last_write_time(*file, missing).time_since_epoch().count());
  };
  for (const Path& path : model.options.models) add(resolve_model_path(path));
  for (const auto& [name, path] : model.glossaries) {
    signature += name;
    add(path);
  }
  add(model.options.of_segments().glossary);
  add(model.options.of_segments().memory);
  return signature;
}

ModelEntry read_model(EntryKeys entry, std::int64_t next_id) {
  Keys& keys = entry.keys;
  ModelEntry model{.id = take_number(keys, "id", next_id), .glossaries = entry.glossaries};
  const std::int64_t n_best = take_number(keys, "n_best", 1);
  if (n_best < 1 || n_best > 10) throw UsageError("n_best must be from 1 to 10");
  model.n_best = static_cast<std::size_t>(n_best);
  model.needs_tokenizer = take_key(keys, "tokenizer").has_value();
  take_key(keys, "name");
  for (const char* key : {"timeout", "on_timeout", "load"}) {
    if (take_key(keys, key)) log::info("{}{} has no effect: models stay loaded", entry.place, key);
  }
  if (const auto root = take_key(keys, "models_root")) {
    for (std::string& path : keys["model"])
      path = path.starts_with("hf:") ? path : (Path(*root) / path).string();
  }
  for (const std::string& key : split_tokens(
           "config src output resume part report input_format retranslate phrase_table log_file")) {
    if (keys.contains(key)) throw UsageError(key + " is not for a served model; remove it");
  }
  if (parse_boolean(take_key(keys, "protect").value_or("true")) != true)
    throw UsageError("protect is always on for a served model");
  keys["protect"] = {"true"};
  keys.try_emplace("split_sentences", Words{"true"});
  Recipe recipe = parse_keys(Command::translate, keys);
  model.options = options_with_model_defaults(recipe);
  model.languages = model.options.of_segments().languages;
  for (const std::string& language : {model.languages.source, model.languages.target}) {
    if (is_known_language(language) || model.languages == BothSides<std::string>()) continue;
    throw UsageError(fmt::format(
        "src_lang and tgt_lang must both be codes such as de, and one is '{:.40}'", language));
  }
  model.signature = signature_of(model, keys);
  return model;
}

void require_fit_with(const ModelEntry& model, const ModelEntry& earlier) {
  if (model.id == earlier.id) throw UsageError(fmt::format("two models have the id {}", model.id));
  const DeviceOptions& own = model.options.device;
  const DeviceOptions& other = earlier.options.device;
  if (own.kind != other.kind || own.cards != other.cards || own.precision != other.precision ||
      own.threads != other.threads || own.memory_limit != other.memory_limit) {
    throw UsageError(
        "device, gpu, precision, threads and memory_limit are for all models; set them outside the "
        "list");
  }
}

}  // namespace

Configuration read_configuration(const Settings& flags) {
  if (flags.has("config") && flags.has("model_config"))
    throw UsageError("config and model_config are the same; give one");
  const std::string file = flags.text_or("config", flags.text_or("model_config", ""));
  std::vector<EntryKeys> entries = file.empty() ? std::vector<EntryKeys>(1) : read_entries(file);
  EntryKeys top = std::move(entries[0]);
  entries.erase(entries.begin());
  for (const auto& [key, words] : flags.all()) {
    if (flags.is_given(key) && !key.ends_with("config")) top.keys[key] = words;
  }
  Keys own;
  for (const auto& [key, words] : top.keys) {
    if (is_serve_option(key)) own[key] = words;
  }
  std::erase_if(top.keys, [&](const auto& pair) { return own.contains(pair.first); });
  Configuration configuration{.server = serve_options(parse_keys(Command::serve, own).settings)};
  if (!entries.empty() && top.keys.contains("model"))
    throw UsageError("model and the list of models both say what to serve; give one");
  if (entries.empty()) entries.emplace_back();
  for (EntryKeys& entry : entries) {
    entry.keys.insert(top.keys.begin(), top.keys.end());
    entry.glossaries.insert(top.glossaries.begin(), top.glossaries.end());
    std::vector<ModelEntry>& models = configuration.models;
    try {
      ModelEntry model = read_model(entry, models.empty() ? 0 : models.back().id + 1);
      for (const ModelEntry& earlier : models) require_fit_with(model, earlier);
      models.push_back(std::move(model));
    } catch (const UsageError& error) {
      throw UsageError(entry.place + error.what());
    }
  }
  return configuration;
}

}  // namespace onmt
