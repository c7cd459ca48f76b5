#include "onmt/recipe/yaml_recipe.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/text.h"
#include "onmt/recipe/compat/eole_layout.h"
#include "onmt/recipe/compat/foreign_options.h"
#include "onmt/options/yaml_document.h"

namespace onmt {
namespace {

using namespace yaml;

// Nothing deeper than a list of words, so that aliases cannot make it large.
std::string as_flow_text(const Entry& entry) {
  YAML::Emitter text;
  text << YAML::Flow << YAML::BeginMap;
  for (const auto& item : entry.value) {
    const auto words = as_words(item.second);
    if (!item.first.IsScalar() || !words || text.size() > kMaxValueBytes) {
      throw UsageError(fmt::format("{}: {} takes a few names, each with a value or a list",
                                   entry.place, entry.key));
    }
    text << item.first.Scalar();
    if (item.second.IsScalar()) {
      text << words->front();
    } else {
      text << *words;
    }
  }
  return (text << YAML::EndMap).c_str();
}

void set_from_yaml(const OptionSpec& option, const Entry& entry, Settings& settings) {
  if (entry.value.IsNull()) return;
  const bool is_mapping = option.type == ValueType::mapping && entry.value.IsMap();
  auto words = is_mapping ? Words{as_flow_text(entry)} : as_words(entry.value);
  if (!words) {
    throw UsageError(fmt::format("{}: {} must be {}, with nothing nested under it", entry.place,
                                 option.name, describe_values(option)));
  }
  settings.set(option, std::move(*words), Origin::recipe, entry.place);
}

CorpusSettings read_corpus(const Entry& corpus, const Path& path, bool is_eoles) {
  if (!corpus.value.IsMap()) {
    throw UsageError(
        fmt::format("{}: under data, '{:.80}' must be a corpus's name, with path_src "
                    "and path_tgt indented under it",
                    corpus.place, corpus.key));
  }
  CorpusSettings result{.name = corpus.key, .place = corpus.place};
  result.settings.set_fallbacks(corpus_options());
  for (const Entry& written : entries_of(corpus.value, path)) {
    const Entry entry = is_eoles ? with_variables(written) : written;
    if (std::ranges::count(refused_option_names(), entry.key) > 0) {
      set_from_yaml(*find_foreign_option(Command::train, entry.key), entry, result.settings);
      continue;
    }
    const auto option = std::ranges::find(corpus_options(), entry.key, &OptionSpec::name);
    if (option == corpus_options().end()) {
      std::vector<std::string_view> names;
      for (const OptionSpec& known : corpus_options()) names.push_back(known.name);
      const bool is_top_level = find_option(Command::train, entry.key) != nullptr;
      throw UsageError(fmt::format(
          "{}: unknown key '{:.80}' in corpus {}{}", entry.place, entry.key, corpus.key,
          is_top_level ? "; it belongs at the top level" : suggestion(entry.key, names)));
    }
    set_from_yaml(*option, entry, result.settings);
  }
  refuse_unimplemented(result.settings);
  return result;
}

constexpr std::array kRecipeCommands{Command::train, Command::preprocess, Command::translate};

std::vector<std::string_view> recipe_keys() {
  std::vector<std::string_view> names;
  for (const Command command : kRecipeCommands) {
    for (const OptionSpec* option : options_of(command)) names.push_back(option->name);
  }
  return names;
}

void read_top_level(const Entry& entry, const Path& path, bool is_eoles, Recipe& recipe) {
  if (entry.key == "config") {
    throw UsageError(fmt::format("{}: a recipe cannot load another; remove config", entry.place));
  }
  if (entry.key == "save_config")
    throw UsageError(fmt::format("{}: save_config is only valid as a flag", entry.place));
  const OptionSpec* option = find_option(recipe.command, entry.key);
  for (const Command other : kRecipeCommands) {
    if (option != nullptr) break;
    option = find_option(other, entry.key);
    if (option != nullptr) recipe.other_commands_keys.push_back(entry.key);
  }
  if (option == nullptr) option = find_foreign_option(recipe.command, entry.key);
  if (option == nullptr) {
    throw UsageError(fmt::format("{}: unknown key '{:.80}'{}", entry.place, entry.key,
                                 suggestion(entry.key, recipe_keys())));
  }
  if (entry.key == "data" && entry.value.IsMap()) {
    for (const Entry& corpus : entries_of(entry.value, path)) {
      recipe.corpora.push_back(read_corpus(corpus, path, is_eoles));
    }
  } else {
    set_from_yaml(*option, entry, recipe.settings);
  }
}

}  // namespace

std::vector<std::pair<std::string, Words>> parse_mapping(const std::string& text,
                                                         std::string_view key) {
  const std::string refusal =
      fmt::format("{} is '{:.80}', but must be a mapping such as {{mode: aggressive}}", key, text);
  if (text.size() > kMaxValueBytes) throw UsageError(refusal);
  try {
    const YAML::Node mapping = YAML::Load(text);
    if (!mapping.IsMap()) throw UsageError(refusal);
    std::vector<std::pair<std::string, Words>> entries;
    for (const Entry& entry : entries_of(mapping, key)) {
      auto words = as_words(entry.value);
      if (!words || !is_valid_utf8(join_tokens(*words))) throw UsageError(refusal);
      entries.emplace_back(entry.key, std::move(*words));
    }
    return entries;
  } catch (const YAML::Exception&) {
    throw UsageError(refusal);
  }
}

void read_yaml_recipe(const Path& path, Recipe& recipe) {
  require_readable(path, "config");
  const std::vector<Entry> top_level = entries_of(parse_document(path), path);
  const bool is_eoles = has_eole_layout(top_level);
  // Through an old name, or two of Eole's sections, an option can be set twice.
  std::map<std::string, Entry> seen;
  for (const Entry& written : is_eoles ? flatten_eole_layout(top_level, path, recipe) : top_level) {
    const Entry entry{std::string(present_name(written.key)), written.place, written.value};
    if (const auto [first, is_new] = seen.emplace(entry.key, entry); is_new) {
      read_top_level(entry, path, is_eoles, recipe);
    } else if (as_words(first->second.value) != as_words(entry.value)) {
      throw UsageError(fmt::format("{}: {} has another value at {}; make them agree", entry.place,
                                   entry.key, first->second.place));
    }
  }
}

}  // namespace onmt
