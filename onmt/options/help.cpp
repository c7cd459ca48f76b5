#include "onmt/options/help.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "data/base/text.h"

namespace onmt {
namespace {

constexpr std::size_t kHelpWidth = 100;

// Continues `line` with the words of the text, and indents the lines after it as far.
std::string wrapped(std::string line, std::string_view text) {
  const std::size_t indent = line.size();
  std::string lines;
  for_each_token(text, [&](std::string_view word) {
    if (line.size() > indent && line.size() + 1 + word.size() > kHelpWidth) {
      lines += line + '\n';
      line.assign(indent, ' ');
    }
    if (line.size() > indent) line += ' ';
    line += word;
  });
  return lines + line + '\n';
}

std::vector<const OptionSpec*> common_options_of(const CommandText& command,
                                                 std::span<const OptionGroup> groups) {
  if (command.common_options.empty()) return options_of(groups, command.command);
  std::vector<const OptionSpec*> options;
  for_each_token(command.common_options, [&](std::string_view name) {
    if (options.emplace_back(find_option(groups, command.command, name)) == nullptr)
      throw std::logic_error(fmt::format("{} has no option {}", command.name, name));
  });
  return options;
}

std::string_view program_of(const CommandText& command) {
  return command.name.substr(0, command.name.find(' '));
}

// All names by which the commands are started, separated by spaces.
std::string program_names(std::span<const CommandText> commands) {
  Tokens names;
  for (const CommandText& command : commands) {
    if (std::ranges::count(names, program_of(command)) == 0)
      names.emplace_back(program_of(command));
  }
  for (const CommandText& command : commands) append_tokens(command.opennmt_name, names);
  return join_tokens(names);
}

std::string completion_branch(const CommandText& command, std::span<const OptionGroup> groups) {
  std::vector<std::string_view> names{"help", "help-all", "version"};
  std::string values;
  for (const OptionSpec* option : options_of(groups, command.command)) {
    names.push_back(option->name);
    const auto choices = option->type == ValueType::boolean ? "true false" : option->choices;
    if (!choices.empty())
      values += fmt::format("        -{0} | --{0}) offered='{1}' ;;\n", option->name, choices);
  }
  return fmt::format("    '{} '* | '{} '*)\n      names='{}'\n      case $2 in\n{}      esac ;;\n",
                     command.name,
                     command.opennmt_name.empty() ? command.name : command.opennmt_name,
                     fmt::join(names, " "), values);
}

// The shell function that both scripts share. At most one program may have actions.
std::string offer_function(std::span<const CommandText> commands,
                           std::span<const OptionGroup> groups) {
  std::string branches;
  std::string_view program;
  Tokens actions;
  for (const CommandText& command : commands) {
    branches += completion_branch(command, groups);
    if (command.action().empty()) continue;
    program = program_of(command);
    actions.emplace_back(command.action());
  }
  branches += fmt::format("    '{} '*) offered='{}' ;;\n", program, join_tokens(actions));
  return R"(# _onmt_offer 'PROGRAM FIRST_ARGUMENT ' PREVIOUS_WORD CURRENT_WORD
# Sets `offered`. If it stays empty, file names are completed.
_onmt_offer() {
  local names=''
  case $1 in
)" + branches +
         R"(  esac
  case $3 in
    --*) offered="--${names// / --}" ;;
    -*) offered="-${names// / -}" ;;
  esac
}
)";
}

}  // namespace

std::string_view CommandText::action() const {
  const std::size_t space = name.find(' ');
  return space == std::string_view::npos ? "" : name.substr(space + 1);
}

std::string describe_option(const OptionSpec& option) {
  std::string help(option.help);
  if (!option.choices.empty()) help += fmt::format(" Takes {}.", describe_values(option));
  if (!option.letter.empty()) help += fmt::format(" Also -{}.", option.letter);
  if (!option.fallback.empty()) help += fmt::format(" Default: {}.", option.fallback);
  return help;
}

std::string short_help(const CommandText& command, std::span<const OptionGroup> groups,
                       std::string_view footer) {
  std::string help =
      fmt::format("Usage: {} {}\n\n{}\n\n", command.name, command.usage, command.summary);
  if (!command.recipe.empty()) {
    help +=
        fmt::format("A small recipe.yaml:\n  {}\n\n", replace_all(command.recipe, "\n", "\n  "));
  }
  help += "Examples:\n";
  for (const auto& [purpose, line] : command.examples)
    help += fmt::format("  # {}\n  {}\n", purpose, line);

  help += command.common_options.empty() ? "\nOptions:\n" : "\nOptions that most runs need:\n";
  const std::vector<const OptionSpec*> options = common_options_of(command, groups);
  std::size_t longest = 0;
  for (const OptionSpec* option : options) longest = std::max(longest, option->name.size());
  for (const OptionSpec* option : options)
    help += wrapped(fmt::format("  -{:{}}  ", option->name, longest), describe_option(*option));
  return fmt::format("{}\n{}\nFor the list of all options, run {} --help-all\n", help, footer,
                     command.name);
}

std::string markdown_table(std::span<const OptionSpec> options) {
  std::string table = "| Option | Takes | Default | Meaning |\n|---|---|---|---|\n";
  for (const OptionSpec& option : options) {
    if (option.help.empty()) continue;
    table +=
        fmt::format("| `{}` | {} | {} | {} |\n", option.name, describe_values(option),
                    replace_all(option.fallback, "<", "\\<"), replace_all(option.help, "<", "\\<"));
  }
  return table;
}

std::string bash_completions(std::span<const CommandText> commands,
                             std::span<const OptionGroup> groups) {
  return offer_function(commands, groups) + R"(
_onmt() {
  local offered=''
  _onmt_offer "${1##*/} ${COMP_WORDS[1]} " "$3" "$2"
  mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$2")
}
complete -o default -F _onmt )" +
         program_names(commands) + '\n';
}

std::string zsh_completions(std::span<const CommandText> commands,
                            std::span<const OptionGroup> groups) {
  return fmt::format("#compdef {}\n{}", program_names(commands), offer_function(commands, groups)) +
         R"(
local offered=''
_onmt_offer "${words[1]:t} ${words[2]} " "${words[CURRENT-1]}" "$PREFIX"
if [[ -n $offered ]]; then compadd -- ${=offered}; else _files; fi
)";
}

}  // namespace onmt
