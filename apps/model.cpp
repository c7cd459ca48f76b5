#include <array>

#include "apps/run_command.h"
#include "onmt/formats/average.h"
#include "onmt/formats/info.h"
#include "onmt/formats/merge.h"
#include "onmt/formats/release.h"
#include "onmt/formats/import.h"

namespace {

struct Action {
  std::string_view word;
  std::string_view opennmt_name;  // A link by this name runs it, if there is one.
  onmt::Command command;
};

constexpr std::array<Action, 6> kActions{
    {{"average", "onmt_average_models", onmt::Command::average},
     {"release", "onmt_release_model", onmt::Command::release},
     {"info", "", onmt::Command::info},
     {"score", "", onmt::Command::score},
     {"merge", "", onmt::Command::merge},
     {"import", "", onmt::Command::import}}};

[[noreturn]] void run(onmt::Command command, int argc, char** argv) {
  onmt::run_command(command, argc, argv, [](const onmt::Recipe& recipe) {
    if (recipe.command == onmt::Command::info) {
      onmt::print_model_info(onmt::inspected_model(recipe));
    } else if (recipe.command == onmt::Command::score) {
      onmt::score_files(onmt::score_options(recipe));
    } else if (recipe.command == onmt::Command::import) {
      onmt::import_model(onmt::import_options(recipe));
    } else if (recipe.command == onmt::Command::release) {
      onmt::write_release(onmt::release_options(recipe));
    } else if (recipe.command == onmt::Command::merge) {
      onmt::write_merged(onmt::merge_options(recipe));
    } else {
      onmt::write_average(onmt::average_options(recipe));
    }
    return 0;
  });
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  for (const auto& [word, opennmt_name, command] : kActions) {
    if (!opennmt_name.empty() && std::string_view(argv[0]).ends_with(opennmt_name))
      run(command, argc, argv);
    if (first == word) run(command, argc - 1, argv + 1);
  }
  if (first == "-version" || first == "--version") {
    std::cout << onmt::version_text("onmt-model") << '\n';
    return 0;
  }
  if (first != "-h" && first != "-help" && first != "--help") {
    onmt::log::error(
        "onmt-model must be followed by average, release, info, score, merge or import; see -help");
    return 2;
  }
  std::cout << "onmt-model ACTION [OPTIONS], where ACTION -help lists the options:\n";
  for (const Action& action : kActions)
    std::cout << fmt::format("  {:9}", action.word) << onmt::command_summary(action.command)
              << '\n';
  return 0;
}
