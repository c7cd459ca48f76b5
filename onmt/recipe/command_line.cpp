#include "onmt/recipe/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <set>

#include "data/base/errors.h"
#include "onmt/recipe/compat/foreign_options.h"
#include "onmt/recipe/presets.h"
#include "onmt/recipe/save_config.h"
#include "onmt/recipe/yaml_recipe.h"

namespace onmt {
namespace {

// The name in "-name", "--name" or "--name=value"; empty for a value such as "-1" or "-".
std::string_view flag_name(std::string_view argument) {
  if (!argument.starts_with('-')) return {};
  argument.remove_prefix(argument.starts_with("--") ? 2 : 1);
  if (argument.empty() || std::isalpha(static_cast<unsigned char>(argument[0])) == 0) return {};
  return argument.substr(0, argument.find('='));
}

[[noreturn]] void refuse_flag(Command command, std::string_view name) {
  for (const Command other : {Command::train, Command::preprocess, Command::translate}) {
    if (find_option(other, name) == nullptr) continue;
    throw UsageError(fmt::format("-{} is an option of {}, not of {}", name, command_name(other),
                                 command_name(command)));
  }
  std::vector<std::string_view> names;
  for (const OptionSpec* option : options_of(command)) names.push_back(option->name);
  const std::string hint = suggestion(name, names);
  throw UsageError(
      fmt::format("unknown option '-{:.80}'{}", name, hint.empty() ? "; see -help" : hint));
}

// OpenNMT-py's translator needs the transforms again, so its command lines name them.
const OptionSpec* find_unlisted(Command command, std::string_view name) {
  if (const OptionSpec* foreign = find_foreign_option(command, name)) return foreign;
  const bool is_of_transforms = name == "transforms" ||
                                name.find("_subword_") != std::string_view::npos ||
                                name.ends_with("_onmttok_kwargs");
  return command == Command::translate && is_of_transforms ? find_option(Command::train, name)
                                                           : nullptr;
}

// CLI11's own single-dash mode refuses -heads beside -h, so it is given only "--name".
// Options that the help leaves out are added to `unlisted`.
Words with_double_dashes(Command command, Words arguments, std::set<const OptionSpec*>& unlisted) {
  for (std::string& argument : arguments) {
    const std::string written(flag_name(argument));
    const std::string name(present_name(written));
    if (name.empty() || argument == "-h") continue;
    argument.replace(argument.find(written), written.size(), name);
    const auto options = options_of(command);
    if (const auto spelled = std::ranges::find(options, name, &OptionSpec::letter);
        spelled != options.end()) {
      argument = fmt::format("--{}{}", (*spelled)->name, argument.substr(argument.find(name) + 1));
      continue;
    }
    if (name != "help" && name != "version" && find_option(command, name) == nullptr) {
      const OptionSpec* option = find_unlisted(command, name);
      if (option == nullptr) refuse_flag(command, name);
      unlisted.insert(option);
    }
    if (!argument.starts_with("--")) argument.insert(0, "-");
  }
  return arguments;
}

// CLI11 only groups the words; check_value judges them, as it does for YAML.
const CLI::Option* declare(CLI::App& app, const OptionSpec& option, std::string_view group) {
  std::string help(option.help);
  if (!option.choices.empty()) help += fmt::format(" Takes {}.", describe_values(option));
  if (!option.letter.empty()) help += fmt::format(" Also -{}.", option.letter);
  if (!option.fallback.empty()) help += fmt::format(" Default: {}.", option.fallback);
  return app.add_option(fmt::format("--{}", option.name))
      ->description(help)
      ->group(std::string(group))
      ->expected(0, CLI::detail::expected_max_vector_size)
      ->allow_extra_args()
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->option_text(option.type == ValueType::boolean ? "[BOOL]" : "VALUE");
}

void set_from_flag(const OptionSpec& option, Words words, Settings& settings) {
  // CLI11 gives one empty word for a flag with no value.
  if (words == Words{""} && option.type != ValueType::text) {
    if (option.type == ValueType::boolean ||
        (option.type == ValueType::words && option.help.empty())) {
      words = {"true"};
    } else if (option.is_list()) {
      words.clear();
    } else {
      throw UsageError(fmt::format("-{} needs a value: {}", option.name, describe_values(option)));
    }
  }
  settings.set(option, std::move(words), Origin::flag, "command line");
}

}  // namespace

std::string version_text(std::string_view program) {
  return fmt::format("{} {}\nLibTorch: {}\nFeatures: {}", program, ONMT_VERSION, ONMT_TORCH_VERSION,
                     ONMT_FEATURES);
}

std::optional<Recipe> parse_command_line(Command command, const Words& arguments,
                                         std::ostream& out) {
  CLI::App app(std::string(command_summary(command)), std::string(command_name(command)));
  app.set_version_flag("--version", version_text(command_name(command)));
  app.footer(find_option(command, "config") == nullptr
                 ? "Options take one dash or two."
                 : "Options take one dash or two, and each is also a key of the recipe.");
  app.allow_extras();
  Recipe recipe{.command = command};
  std::vector<std::pair<const OptionSpec*, const CLI::Option*>> flags;
  for (const OptionGroup& group : option_groups()) {
    if (!group.serves(command)) continue;
    recipe.settings.set_fallbacks(group.options);
    for (const OptionSpec& option : group.options) {
      flags.emplace_back(&option, declare(app, option, group.title));
    }
  }

  std::set<const OptionSpec*> unlisted;
  Words reversed = with_double_dashes(command, arguments, unlisted);
  for (const OptionSpec* option : unlisted) {
    flags.emplace_back(option, declare(app, *option, /*group=*/""));
    if (find_foreign_option(command, option->name) == nullptr)
      recipe.other_commands_keys.emplace_back(option->name);
  }
  std::ranges::reverse(reversed);
  try {
    app.parse(reversed);
  } catch (const CLI::Success& request) {
    app.exit(request, out, out);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("command line: {}", error.what()));
  }
  if (const Words stray = app.remaining(); !stray.empty()) {
    throw UsageError(
        fmt::format("'{:.80}' follows no option; a recipe is given as -config FILE", stray[0]));
  }

  for (const auto& [option, flag] : flags) {
    if (flag->count() > 0) set_from_flag(*option, flag->results(), recipe.settings);
  }
  if (recipe.settings.has("config")) read_yaml_recipe(recipe.settings.text("config"), recipe);
  refuse_unimplemented(recipe.settings);
  apply_preset(recipe.settings);
  if (recipe.settings.has("save_config")) {
    save_config(recipe);
    return std::nullopt;
  }
  return recipe;
}

}  // namespace onmt
