// A command's flags, one on each line, up to the checked options.

#include <sstream>

#include "onmt/formats/command_options.h"
#include "onmt/inference/jobs/translate_options.h"
#include "onmt/recipe/command_line.h"
#include "onmt/train/options/train_options.h"
#include "tests/fuzz/fuzz.h"

void onmt::fuzz::run(std::string_view bytes, unsigned choice) {
  // These would write or read files that the input names.
  for (const char* name : {"config", "-c\n", "-c=", "/"}) {
    if (bytes.find(name) != std::string_view::npos) return;
  }
  Words arguments;
  std::istringstream lines{std::string(bytes)};
  for (std::string line; std::getline(lines, line);) arguments.push_back(line);
  std::ostringstream help;
  const auto command = static_cast<Command>(choice % 8);
  auto recipe = parse_command_line(command, arguments, help);
  if (!recipe) return;
  if (command == Command::train) train_options(*recipe);
  if (command == Command::preprocess) preprocess_options(*recipe);
  if (command == Command::translate) translate_options(*recipe);
  if (command == Command::average) average_options(*recipe);
  if (command == Command::release) release_options(*recipe);
  if (command == Command::score) score_options(*recipe);
}
