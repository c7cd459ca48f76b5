#include "onmt/options/flags.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

#include "data/base/errors.h"
#include "data/base/paths.h"

namespace onmt {
namespace {

// The name in "-name", "--name" or "--name=value"; empty for a value such as "-1" or "-".
std::string_view flag_name(std::string_view argument) {
  if (!argument.starts_with('-')) return {};
  argument.remove_prefix(argument.starts_with("--") ? 2 : 1);
  if (argument.empty() || std::isalpha(static_cast<unsigned char>(argument[0])) == 0) return {};
  return argument.substr(0, argument.find('='));
}

// One use of a flag, with the words that follow it.
struct Flag {
  std::string_view name;
  Words words;
};

std::vector<Flag> group_arguments(const Words& arguments, Faults& faults) {
  std::vector<Flag> flags;
  for (const std::string& argument : arguments) {
    if (const std::string_view name = flag_name(argument); !name.empty()) {
      flags.push_back({.name = name});
      if (const std::size_t sign = argument.find('='); sign != std::string::npos)
        flags.back().words.push_back(argument.substr(sign + 1));
    } else if (flags.empty()) {
      faults.add(
          fmt::format("'{:.80}' follows no option; a recipe is given as -config FILE", argument));
    } else if (argument != "--") {
      flags.back().words.push_back(argument);
    }
  }
  return flags;
}

// A list may also be written as in YAML: [a,b]. A single token or path keeps its brackets, and so
// does the name of an existing file.
bool is_written_as_yaml(const OptionSpec& option, std::string_view word) {
  return option.is_list() && word.starts_with('[') && word.ends_with(']') &&
         (option.type != ValueType::words ||
          ((word == "[]" || word.find(',') != std::string::npos) && !path_exists(word)));
}

Words value_of_flag(const OptionSpec& option, const Words& words) {
  if (words.empty() || words == Words{""}) {
    if (option.type == ValueType::text) return {""};
    if (option.type == ValueType::boolean ||
        (option.type == ValueType::words && option.help.empty()))
      return {"true"};
    if (option.is_list()) return {};
    throw UsageError(fmt::format("-{} needs a value: {}", option.name, describe_values(option)));
  }
  Words value;
  for (const std::string& word : words) {
    if (is_written_as_yaml(option, word)) {
      append_tokens(replace_all(word.substr(1, word.size() - 2), ",", " "), value);
    } else {
      value.push_back(word);
    }
  }
  return value;
}

// A flag that is repeated with the same value counts once. Other values extend it, which only a
// list allows.
void set_from_flag(const OptionSpec& option, const Words& words, Settings& settings) {
  Words value = value_of_flag(option, words);
  if (settings.has(option.name) && settings.origin(option.name) == Origin::flag) {
    const Words& earlier = settings.words(option.name);
    // The files 1 and 1.0 differ. An option without help is another toolkit's, of unknown type.
    const bool is_text = option.type == ValueType::text || option.type == ValueType::path ||
                         (option.type == ValueType::words && !option.help.empty());
    if (!option.is_positional && (is_text ? earlier == value : mean_the_same(earlier, value)))
      return;
    value.insert(value.begin(), earlier.begin(), earlier.end());
  }
  settings.set(option, std::move(value), Origin::flag, "command line");
}

std::string full_help(const CommandText& command, std::span<const OptionGroup> groups,
                      std::string_view footer) {
  CLI::App app(std::string(command.summary), std::string(command.name));
  app.set_help_flag("-h,--help", "Print examples and the options that most runs need, and exit");
  app.set_help_all_flag("--help-all", "Print this list of all options, and exit");
  app.set_version_flag("--version", "");
  app.footer(std::string(footer));
  for (const OptionGroup& group : groups) {
    if (!group.serves(command.command)) continue;
    for (const OptionSpec& option : group.options) {
      app.add_option(fmt::format("--{}", option.name))
          ->description(describe_option(option))
          ->group(std::string(group.title))
          ->option_text(option.type == ValueType::boolean ? "[BOOL]" : "VALUE");
    }
  }
  return app.help("", CLI::AppFormatMode::All);
}

}  // namespace

bool read_flags(const CommandText& command, const FlagRules& rules, const Words& arguments,
                Recipe& recipe, std::ostream& out) {
  for (const OptionGroup& group : recipe.groups) {
    if (group.serves(recipe.command)) recipe.settings.set_fallbacks(group.options);
  }
  const std::vector<const OptionSpec*> options = options_of(recipe.groups, recipe.command);
  for (auto& [written, words] : group_arguments(arguments, recipe.faults)) {
    if (written == "h" || written == "help") {
      out << short_help(command, recipe.groups, rules.footer);
      return false;
    }
    if (written == "help-all" || written == "help_all") {
      out << full_help(command, recipe.groups, rules.footer);
      return false;
    }
    if (written == "version") {
      out << rules.version << '\n';
      return false;
    }
    const std::string_view name = rules.present_name(written);
    for (std::string& word : words) word = rules.present_value(written, word);
    const auto listed = std::ranges::find_if(options, [&](const OptionSpec* option) {
      return option->name == name || option->letter == name;
    });
    recipe.faults.check([&] {
      set_from_flag(listed != options.end() ? **listed : *rules.find_unlisted(name), words,
                    recipe.settings);
    });
  }
  return true;
}

}  // namespace onmt
