#include "onmt/recipe/command_line.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/options/yaml.h"
#include "onmt/log/log.h"
#include "onmt/model/spec_options.h"
#include "onmt/options/flags.h"
#include "onmt/recipe/compat/foreign_options.h"
#include "onmt/recipe/option_table.h"
#include "onmt/recipe/presets.h"

namespace onmt {
namespace {

// OpenNMT-py's translator must be told the transforms again, so its command lines have these
// options of training. Ours accepts them, and takes the transforms from the checkpoint.
bool is_repeated_for_translation(Command command, std::string_view name) {
  return command == Command::translate &&
         (name == "transforms" || name.find("_subword_") != std::string_view::npos ||
          name.ends_with("_onmttok_kwargs"));
}

[[noreturn]] void refuse_flag(Command command, std::string_view name) {
  for (const Command other : kRecipeCommands) {
    if (find_option(other, name) == nullptr) continue;
    throw UsageError(fmt::format("-{} is an option of {}, not of {}", name,
                                 command_text(other).name, command_text(command).name));
  }
  std::vector<std::string_view> names;
  for (const OptionSpec* option : options_of(command)) names.push_back(option->name);
  const std::string hint = suggestion(name, names);
  throw UsageError(
      fmt::format("unknown option '-{:.80}'{}", name, hint.empty() ? "; see -help-all" : hint));
}

// The row for a flag that is none of the command's own options.
const OptionSpec* find_unlisted(Command command, std::string_view name) {
  const OptionSpec* option = find_foreign_option(option_groups(), command, name);
  if (option == nullptr && is_repeated_for_translation(command, name))
    option = find_option(Command::train, name);
  if (option == nullptr) refuse_flag(command, name);
  return option;
}

yaml::Mapping values_from(const Settings& settings, bool spells_out_preset) {
  yaml::Mapping values = settings.all();
  std::erase_if(values, [&](const auto& value) {
    const std::string& key = value.first;
    if (key == "config" || key == "save_config") return true;
    if (!spells_out_preset) return !settings.is_given(key);
    return settings.origin(key) == Origin::fallback || settings.origin(key) == Origin::manifest ||
           key == "preset" || key == "time_budget" || key == "dry_run";
  });
  return values;
}

// Writes all that the flags and the recipe have set to the file that save_config names, as one flat
// recipe that means the same. Defaults are left out.
void save_config(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  const Path path = settings.text("save_config");
  std::error_code missing;
  if (std::filesystem::equivalent(path, settings.text_or("config", ""), missing))
    throw UsageError("save_config names the recipe itself, which would be lost; name another file");
  const std::string text = recipe_text(recipe, /*spells_out_preset=*/false);
  if (!path_exists(path)) require_writable_folder(path, "save_config");
  try {
    File::create(path).write(text);
  } catch (const IoError& error) {
    throw UsageError(fmt::format("save_config: {}", error.what()));
  }
  log::info("Wrote {}; nothing else was done", path.string());
}

}  // namespace

std::string version_text(std::string_view program) {
  return fmt::format("{} {}\nLibTorch: {}\nFeatures: {}", program, ONMT_VERSION, ONMT_TORCH_VERSION,
                     ONMT_FEATURES);
}

std::optional<Recipe> parse_command_line(Command command, const Words& arguments,
                                         std::ostream& out) {
  const CommandText& text = command_text(command);
  const FlagRules rules{
      .version = version_text(text.name),
      .footer = find_option(command, "config") == nullptr
                    ? "Options take one dash or two."
                    : "Options take one dash or two, and each is also a key of the recipe.",
      .present_name = [=](std::string_view name) { return present_name(command, name); },
      .present_value = present_value,
      .find_unlisted = [=](std::string_view name) { return find_unlisted(command, name); }};
  Recipe recipe{.command = command, .groups = option_groups()};
  if (!read_flags(text, rules, arguments, recipe, out)) return std::nullopt;
  for (const OptionSpec* option : options_of(Command::train)) {
    if (is_repeated_for_translation(command, option->name) && recipe.settings.has(option->name))
      recipe.other_commands_keys.emplace_back(option->name);
  }
  // The server's file is no recipe, and it reads that itself.
  if (recipe.settings.has("config") && command != Command::serve)
    recipe.faults.check([&] { read_yaml_recipe(recipe.settings.text("config"), recipe); });
  refuse_unimplemented(recipe.groups, recipe.settings, recipe.faults);
  recipe.faults.throw_if_any();
  apply_preset(recipe.settings);
  if (recipe.settings.has("save_config")) {
    save_config(recipe);
    return std::nullopt;
  }
  collect_obsolete_options(recipe);
  return recipe;
}

std::string recipe_text(const Recipe& recipe, bool spells_out_preset) {
  std::vector<std::pair<std::string, yaml::Mapping>> corpora;
  for (const CorpusSettings& corpus : recipe.corpora) {
    if (!recipe.settings.has("data"))
      corpora.emplace_back(corpus.name, values_from(corpus.settings, /*spells_out_preset=*/false));
  }
  return yaml::write_document("data", corpora,
                              values_from(with_sizes_by_side(recipe.settings), spells_out_preset));
}

void open_log_file(const Settings& settings) {
  if (!settings.has("log_file") || log::is_muted()) return;
  const Path path = settings.text("log_file");
  if (!path_exists(path)) require_writable_folder(path, "log_file");
  try {
    log::also_to_file(path);
  } catch (const IoError& error) {
    throw UsageError(fmt::format("log_file: {}", error.what()));
  }
}

}  // namespace onmt
