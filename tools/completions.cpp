// Prints the script of completions for Bash or Zsh.

#include <iostream>
#include <string_view>

#include "onmt/recipe/option_table.h"

int main(int argc, char** argv) {
  const std::string_view shell = argc == 2 ? argv[1] : "";
  if (shell != "bash" && shell != "zsh") {
    std::cerr << "usage: completions bash|zsh\n";
    return 2;
  }
  const auto script = shell == "bash" ? onmt::bash_completions : onmt::zsh_completions;
  std::cout << script(onmt::command_texts(), onmt::option_groups());
  return std::cout.flush() ? 0 : 1;
}
