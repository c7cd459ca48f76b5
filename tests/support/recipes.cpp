#include "tests/support/recipes.h"

#include <fmt/format.h>

#include <iostream>
#include <stdexcept>

#include "data/base/text.h"
#include "onmt/recipe/command_line.h"
#include "tests/support/files.h"

namespace onmt::test {

Recipe parse_flags(Command command, std::string_view flags) {
  auto recipe = parse_command_line(command, split_tokens(flags), std::cout);
  if (!recipe) throw std::runtime_error("the flags asked for help");
  return *recipe;
}

Recipe parse_yaml(Command command, std::string_view yaml, std::string_view flags) {
  write_file("recipe.yaml", yaml);
  return parse_flags(command, fmt::format("-config recipe.yaml {}", flags));
}

void write_numbered_corpus(const std::string& name, int pairs) {
  std::string source;
  std::string target;
  for (int line = 1; line <= pairs; ++line) {
    std::string filler;
    for (int word = 0; word < line % 7; ++word) filler += " w";
    source += fmt::format("{} s{}{}\n", name, line, filler);
    target += fmt::format("t{}{}\n", line, filler);
  }
  write_file(name + ".src", source);
  write_file(name + ".tgt", target);
}

}  // namespace onmt::test
