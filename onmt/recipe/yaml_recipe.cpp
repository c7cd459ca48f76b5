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

// `finding` says which key is unknown, and where.
void note_unknown_key(const std::string& finding, Recipe& recipe) {
  if (recipe.settings.boolean("ignore_unknown_keys")) {
    recipe.warnings.push_back(finding);
  } else {
    recipe.faults.add(finding + " (-ignore_unknown_keys passes over it)");
  }
}

void read_corpus_key(const Entry& entry, CorpusSettings& corpus, Recipe& recipe) {
  const OptionSpec* option = find_option(corpus_rows(), entry.key);
  if (option == nullptr && std::ranges::count(refused_option_names(recipe.groups), entry.key) > 0)
    option = find_foreign_option(recipe.groups, Command::train, entry.key);
  if (option != nullptr) {
    yaml::set_option(*option, entry, corpus.settings);
    return;
  }
  std::vector<std::string_view> names;
  for (const OptionSpec& known : corpus_rows()) names.push_back(known.name);
  const bool is_top_level = find_option(Command::train, entry.key) != nullptr;
  note_unknown_key(
      fmt::format("{}: unknown key '{:.80}' in corpus {}{}", entry.place, entry.key, corpus.name,
                  is_top_level ? "; it belongs at the top level" : suggestion(entry.key, names)),
      recipe);
}

void read_corpus(const Entry& corpus, const Path& path, bool is_eoles, Recipe& recipe) {
  if (!corpus.value.is_mapping()) {
    throw UsageError(
        fmt::format("{}: under data, '{:.80}' must be a corpus's name, with path_src "
                    "and path_tgt indented under it",
                    corpus.place, corpus.key));
  }
  CorpusSettings result{.name = corpus.key, .place = corpus.place};
  result.settings.set_fallbacks(corpus_rows());
  for (const Entry& entry : corpus.value.entries(path, &recipe.faults)) {
    recipe.faults.check(
        [&] { read_corpus_key(is_eoles ? with_variables(entry) : entry, result, recipe); });
  }
  refuse_unimplemented(recipe.groups, result.settings, recipe.faults);
  recipe.corpora.push_back(std::move(result));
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
    if (const std::string_view meant = meant_by_ignored_key(entry.key); !meant.empty()) {
      recipe.warnings.push_back(fmt::format("{}: {} has no effect, as in OpenNMT-py; the key is {}",
                                            entry.place, entry.key, meant));
    } else {
      note_unknown_key(fmt::format("{}: unknown key '{:.80}'{}", entry.place, entry.key,
                                   suggestion(entry.key, recipe_keys())),
                       recipe);
    }
  } else if (entry.key == "data" && entry.value.is_mapping()) {
    for (const Entry& corpus : entry.value.entries(path, &recipe.faults))
      recipe.faults.check([&] { read_corpus(corpus, path, is_eoles, recipe); });
  } else {
    yaml::set_option(*option, entry, recipe.settings);
  }
}

}  // namespace

void read_yaml_recipe(const Path& path, Recipe& recipe) {
  require_readable(path, "config");
  const std::vector<Entry> top_level =
      yaml::parse_document(read_text_file(path, kMaxRecipeBytes), path, recipe.faults);
  const bool is_eoles = has_eole_layout(top_level);
  std::vector<Entry> entries = is_eoles ? flatten_eole_layout(top_level, path, recipe) : top_level;
  // This key decides about the others, wherever it stands.
  std::ranges::stable_partition(
      entries, [](const Entry& entry) { return entry.key == "ignore_unknown_keys"; });
  // An option can be set twice through its old name, or in two of Eole's sections.
  std::map<std::string, Entry> seen;
  for (const Entry& written : entries) {
    const std::string text = present_value(written.key, written.value.text());
    const Entry entry{std::string(present_name(recipe.command, written.key)), written.place,
                      text == written.value.text() ? written.value : yaml::Value(text)};
    if (const auto [first, is_new] = seen.emplace(entry.key, entry); is_new) {
      recipe.faults.check([&] { read_top_level(entry, path, is_eoles, recipe); });
    } else if (!first->second.value.means_the_same_as(entry.value)) {
      recipe.faults.add(fmt::format("{}: {} has another value at {}; make them agree", entry.place,
                                    entry.key, first->second.place));
    }
  }
}

}  // namespace onmt
