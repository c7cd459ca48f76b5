// Reads the YAML file of a recipe.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/line_reader.h"
#include "data/options/yaml.h"
#include "onmt/preprocess/options/data_options.h"
#include "onmt/recipe/command_line.h"
#include "onmt/recipe/compat/eole_layout.h"
#include "onmt/recipe/compat/foreign_options.h"
#include "onmt/recipe/option_table.h"

namespace onmt {
namespace {

using yaml::Entry;

constexpr std::size_t kMaxRecipeBytes = 1 << 20;

CorpusSettings read_corpus(const Entry& corpus, const Path& path, bool is_eoles) {
  if (!corpus.value.is_mapping()) {
    throw UsageError(
        fmt::format("{}: under data, '{:.80}' must be a corpus's name, with path_src "
                    "and path_tgt indented under it",
                    corpus.place, corpus.key));
  }
  CorpusSettings result{.name = corpus.key, .place = corpus.place};
  result.settings.set_fallbacks(corpus_rows());
  for (const Entry& written : corpus.value.entries(path)) {
    const Entry entry = is_eoles ? with_variables(written) : written;
    const OptionSpec* option = find_option(corpus_rows(), entry.key);
    if (option == nullptr &&
        std::ranges::count(refused_option_names(option_groups()), entry.key) > 0)
      option = find_foreign_option(option_groups(), Command::train, entry.key);
    if (option == nullptr) {
      std::vector<std::string_view> names;
      for (const OptionSpec& known : corpus_rows()) names.push_back(known.name);
      const bool is_top_level = find_option(Command::train, entry.key) != nullptr;
      throw UsageError(fmt::format(
          "{}: unknown key '{:.80}' in corpus {}{}", entry.place, entry.key, corpus.key,
          is_top_level ? "; it belongs at the top level" : suggestion(entry.key, names)));
    }
    yaml::set_option(*option, entry, result.settings);
  }
  refuse_unimplemented(option_groups(), result.settings);
  return result;
}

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
  if (option == nullptr) option = find_foreign_option(recipe.groups, recipe.command, entry.key);
  if (option == nullptr) {
    throw UsageError(fmt::format("{}: unknown key '{:.80}'{}", entry.place, entry.key,
                                 suggestion(entry.key, recipe_keys())));
  }
  if (entry.key == "data" && entry.value.is_mapping()) {
    for (const Entry& corpus : entry.value.entries(path)) {
      recipe.corpora.push_back(read_corpus(corpus, path, is_eoles));
    }
  } else {
    yaml::set_option(*option, entry, recipe.settings);
  }
}

}  // namespace

void read_yaml_recipe(const Path& path, Recipe& recipe) {
  require_readable(path, "config");
  const std::vector<Entry> top_level =
      yaml::parse_document(read_text_file(path, kMaxRecipeBytes), path);
  const bool is_eoles = has_eole_layout(top_level);
  // An option can be set twice through its old name, or in two of Eole's sections.
  std::map<std::string, Entry> seen;
  for (const Entry& written : is_eoles ? flatten_eole_layout(top_level, path, recipe) : top_level) {
    const Entry entry{std::string(present_name(written.key)), written.place, written.value};
    if (const auto [first, is_new] = seen.emplace(entry.key, entry); is_new) {
      read_top_level(entry, path, is_eoles, recipe);
    } else if (first->second.value.words() != entry.value.words()) {
      throw UsageError(fmt::format("{}: {} has another value at {}; make them agree", entry.place,
                                   entry.key, first->second.place));
    }
  }
}

}  // namespace onmt
