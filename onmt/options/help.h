#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onmt/options/recipe.h"

// Describes commands and their options to the user: as help, as tables in Markdown, and as shell
// completions.

namespace onmt {

struct Example {
  std::string_view purpose;
  std::string_view line;  // As it is typed into a shell.
};

// All that is said about a command, apart from its options.
struct CommandText {
  Command command;
  std::string_view name;          // "onmt-train", or a program and an action: "onmt-model info".
  std::string_view opennmt_name;  // A link by this name runs it too. Empty if there is none.
  std::string_view summary;
  std::string_view usage;   // What follows the name in the usage line.
  std::string_view recipe;  // The recipe.yaml that the examples read, if they read one.
  std::vector<Example> examples;
  // The options that the short help shows, separated by spaces. If it is empty, all are shown.
  std::string_view common_options;

  // The word after the program's name, or "" if the command is a program of its own.
  [[nodiscard]] std::string_view action() const;
};

// An option's help, followed by its choices, its flag of one letter and its default.
std::string describe_option(const OptionSpec& option);

// What -help prints: the usage, the examples and the common options. `footer` is its last
// sentence but one; the last points to --help-all.
std::string short_help(const CommandText& command, std::span<const OptionGroup> groups,
                       std::string_view footer);

// One line for each option that has a help text.
std::string markdown_table(std::span<const OptionSpec> options);

// Scripts that complete actions, options and the values of options.
std::string bash_completions(std::span<const CommandText> commands,
                             std::span<const OptionGroup> groups);
std::string zsh_completions(std::span<const CommandText> commands,
                            std::span<const OptionGroup> groups);

}  // namespace onmt
