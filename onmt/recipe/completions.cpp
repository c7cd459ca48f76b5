#include "onmt/recipe/completions.h"

#include <fmt/ranges.h>

#include <array>
#include <vector>

#include "onmt/recipe/option_table.h"

namespace onmt {
namespace {

struct Spelling {
  Command command;
  std::string_view opennmt_name;  // Ours if it has none.
};

constexpr std::array<Spelling, 9> kSpellings{{{Command::preprocess, "onmt_build_vocab"},
                                              {Command::train, "onmt_train"},
                                              {Command::translate, "onmt_translate"},
                                              {Command::average, "onmt_average_models"},
                                              {Command::release, "onmt_release_model"},
                                              {Command::info, "onmt-model info"},
                                              {Command::score, "onmt-model score"},
                                              {Command::merge, "onmt-model merge"},
                                              {Command::import, "onmt-model import"}}};

constexpr std::string_view kPrograms =
    "onmt-preprocess onmt-train onmt-translate onmt-model onmt_build_vocab onmt_train "
    "onmt_translate onmt_average_models onmt_release_model";

std::string branch_for(const Spelling& spelling) {
  std::vector<std::string_view> names{"help", "version"};
  std::string values;
  for (const OptionSpec* option : options_of(spelling.command)) {
    names.push_back(option->name);
    const auto choices = option->type == ValueType::boolean ? "true false" : option->choices;
    if (!choices.empty())
      values += fmt::format("        -{0} | --{0}) offered='{1}' ;;\n", option->name, choices);
  }
  return fmt::format("    '{} '* | '{} '*)\n      names='{}'\n      case $2 in\n{}      esac ;;\n",
                     command_name(spelling.command), spelling.opennmt_name, fmt::join(names, " "),
                     values);
}

// Both shells run it.
std::string offer_function() {
  std::string branches;
  for (const Spelling& spelling : kSpellings) branches += branch_for(spelling);
  return R"(# _onmt_offer 'PROGRAM FIRST_ARGUMENT ' PREVIOUS_WORD CURRENT_WORD
# Sets `offered`. If it stays empty, file names are completed.
_onmt_offer() {
  local names=''
  case $1 in
)" + branches +
         R"(    'onmt-model '*) offered='average release info score merge import' ;;
  esac
  case $3 in
    --*) offered="--${names// / --}" ;;
    -*) offered="-${names// / -}" ;;
  esac
}
)";
}

}  // namespace

std::string bash_completions() {
  return offer_function() + R"(
_onmt() {
  local offered=''
  _onmt_offer "${1##*/} ${COMP_WORDS[1]} " "$3" "$2"
  mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$2")
}
complete -o default -F _onmt )" +
         std::string(kPrograms) + '\n';
}

std::string zsh_completions() {
  return fmt::format("#compdef {}\n{}", kPrograms, offer_function()) + R"(
local offered=''
_onmt_offer "${words[1]:t} ${words[2]} " "${words[CURRENT-1]}" "$PREFIX"
if [[ -n $offered ]]; then compadd -- ${=offered}; else _files; fi
)";
}

}  // namespace onmt
