#include "onmt/recipe/completions.h"

#include <iostream>
#include <string_view>

int main(int argc, char** argv) {
  const std::string_view shell = argc == 2 ? argv[1] : "";
  if (shell != "bash" && shell != "zsh") {
    std::cerr << "usage: completions bash|zsh\n";
    return 2;
  }
  std::cout << (shell == "bash" ? onmt::bash_completions() : onmt::zsh_completions());
  return std::cout.flush() ? 0 : 1;
}
