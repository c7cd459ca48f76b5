#include "onmt/options/flags.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

#include "data/base/errors.h"

namespace onmt {
namespace {

// The name in "-name", "--name" or "--name=value"; empty for a value such as "-1" or "-".
std::string_view flag_name(std::string_view argument) {
  if (!argument.starts_with('-')) return {};
  argument.remove_prefix(argument.starts_with("--") ? 2 : 1);
  if (argument.empty() || std::isalpha(static_cast<unsigned char>(argument[0])) == 0) return {};
  return argument.substr(0, argument.find('='));
}

// CLI11's own single-dash mode refuses -heads beside -h, so every flag is respelled as "--name".
// Options that the help leaves out are added to `unlisted`.
Words with_double_dashes(const Recipe& recipe, const FlagRules& rules, Words arguments,
                         std::vector<const OptionSpec*>& unlisted) {
  const std::vector<const OptionSpec*> options = options_of(recipe.groups, recipe.command);
  for (std::string& argument : arguments) {
    const std::string written(flag_name(argument));
    if (written.empty() || argument == "-h") continue;
    std::string_view name = written == "help_all" ? "help-all" : rules.present_name(written);
    if (const auto spelled = std::ranges::find(options, name, &OptionSpec::letter);
        spelled != options.end()) {
      name = (*spelled)->name;
    }
    const bool is_built_in = name == "help" || name == "help-all" || name == "version";
    if (!is_built_in && std::ranges::count(options, name, &OptionSpec::name) == 0) {
      const OptionSpec* option = rules.find_unlisted(name);
      if (std::ranges::count(unlisted, option) == 0) unlisted.push_back(option);
    }
    argument =
        fmt::format("--{}{}", name, argument.substr(argument.find(written) + written.size()));
  }
  return arguments;
}

// CLI11 only groups the words; check_value judges them, as it does for YAML.
const CLI::Option* declare(CLI::App& app, const OptionSpec& option, std::string_view group) {
  return app.add_option(fmt::format("--{}", option.name))
      ->description(describe_option(option))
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

bool read_flags(const CommandText& command, const FlagRules& rules, const Words& arguments,
                Recipe& recipe, std::ostream& out) {
  CLI::App app(std::string(command.summary), std::string(command.name));
  app.set_help_flag("-h,--help", "Print examples and the options that most runs need, and exit");
  app.set_help_all_flag("--help-all", "Print this list of all options, and exit");
  app.set_version_flag("--version", rules.version);
  app.footer(std::string(rules.footer));
  app.allow_extras();
  std::vector<std::pair<const OptionSpec*, const CLI::Option*>> flags;
  for (const OptionGroup& group : recipe.groups) {
    if (!group.serves(recipe.command)) continue;
    recipe.settings.set_fallbacks(group.options);
    for (const OptionSpec& option : group.options) {
      flags.emplace_back(&option, declare(app, option, group.title));
    }
  }

  std::vector<const OptionSpec*> unlisted;
  Words reversed = with_double_dashes(recipe, rules, arguments, unlisted);
  for (const OptionSpec* option : unlisted)
    flags.emplace_back(option, declare(app, *option, /*group=*/""));
  std::ranges::reverse(reversed);
  try {
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    out << short_help(command, recipe.groups, rules.footer);
    return false;
  } catch (const CLI::Success& request) {
    app.exit(request, out, out);
    return false;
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
  return true;
}

}  // namespace onmt
