#include "onmt/recipe/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>

#include "data/errors.h"
#include "onmt/recipe/presets.h"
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

// CLI11's own single-dash mode refuses -heads beside -h, so it is given only "--name".
Words with_double_dashes(Command command, Words arguments) {
  for (std::string& argument : arguments) {
    const std::string_view name = flag_name(argument);
    if (name.empty() || argument == "-h") continue;
    const auto options = options_of(command);
    if (const auto spelled = std::ranges::find(options, name, &OptionSpec::letter);
        spelled != options.end()) {
      argument = fmt::format("--{}{}", (*spelled)->name, argument.substr(argument.find(name) + 1));
      continue;
    }
    if (name != "help" && name != "version" && find_option(command, name) == nullptr) {
      refuse_flag(command, name);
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
    if (option.type == ValueType::boolean) {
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

  Words reversed = with_double_dashes(command, arguments);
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
  apply_preset(recipe.settings);
  return recipe;
}

}  // namespace onmt
