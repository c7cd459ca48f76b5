// onmt-model: each action reads or writes checkpoints, or scores translations.

#include <fmt/ranges.h>

#include <array>
#include <string_view>
#include <vector>

#include "apps/run_command.h"
#include "onmt/distill/shortlist_learning.h"
#include "onmt/formats/checkpoint/converted_models.h"
#include "onmt/formats/commands.h"
#include "onmt/formats/importers.h"
#include "onmt/recipe/option_table.h"
#include "onmt/runtime/long_work.h"

namespace onmt {
namespace {

// Its word, its help and its options are in onmt/recipe/option_table.cpp.
struct Action {
  Command command;
  void (*run)(const Recipe&);
};

constexpr auto kActions = std::to_array<Action>({
    {Command::average, [](const Recipe& recipe) { write_average(average_options(recipe)); }},
    {Command::release, [](const Recipe& recipe) { write_release(release_options(recipe)); }},
    {Command::info, [](const Recipe& recipe) { print_model_info(inspected_model(recipe)); }},
    {Command::score, [](const Recipe& recipe) { score_files(score_options(recipe)); }},
    {Command::merge, [](const Recipe& recipe) { write_merged(merge_options(recipe)); }},
    {Command::import, [](const Recipe& recipe) { import_model(import_options(recipe)); }},
    {Command::trim, [](const Recipe& recipe) { write_trimmed(trim_options(recipe)); }},
    {Command::shortlist,
     [](const Recipe& recipe) { write_shortlisted(shortlist_options(recipe)); }},
});

[[noreturn]] void run_action(const Action& action, int argc, char** argv) {
  run_command(action.command, argc, argv, [&](const Recipe& recipe) {
    try {
      action.run(recipe);
    } catch (const Interrupted&) {
      return 128 + stop_signal();
    }
    return 0;
  });
}

// For converted_model in another command, which reads the path or the message from stdout.
[[noreturn]] void convert_for_command(const Path& model, std::string_view extent) noexcept {
  int code = 0;
  try {
    std::cout << convert_into_cache(model, /*accepts_outline=*/extent == "outline").string();
  } catch (const std::exception&) {
    const Failure failure = current_failure();
    std::cout << failure.message;
    code = failure.status;
  }
  std::cout.flush();
  std::_Exit(code);
}

// For a command line whose first argument is no action. Returns the exit code.
int run_without_action(std::string_view first) {
  if (first == "-version" || first == "--version") {
    std::cout << version_text("onmt-model") << '\n';
    return 0;
  }
  std::vector<std::string_view> words;
  std::string list;
  std::string examples;
  for (const Action& action : kActions) {
    const CommandText& text = command_text(action.command);
    words.push_back(text.action());
    list += fmt::format("  {:11}{}\n", text.action(), text.summary);
    examples += fmt::format("  {}\n", text.examples.front().line);
  }
  if (first != "-h" && !first.starts_with("-help") && !first.starts_with("--help")) {
    log::error(fmt::format("onmt-model must be followed by {} or {}; see -help",
                           fmt::join(words.begin(), words.end() - 1, ", "), words.back()));
    return 2;
  }
  std::cout << fmt::format(
      "Usage: onmt-model ACTION [OPTIONS]\n\nActions:\n{}\nExamples:\n{}\n"
      "For the options of an action, run onmt-model ACTION --help, or --help-all\n",
      list, examples);
  return 0;
}

}  // namespace
}  // namespace onmt

int main(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == onmt::kConvertAction && argc == 4) onmt::convert_for_command(argv[2], argv[3]);
  for (const onmt::Action& action : onmt::kActions) {
    const onmt::CommandText& text = onmt::command_text(action.command);
    if (!text.opennmt_name.empty() && std::string_view(argv[0]).ends_with(text.opennmt_name))
      onmt::run_action(action, argc, argv);
    if (first == text.action()) onmt::run_action(action, argc - 1, argv + 1);
  }
  return onmt::run_without_action(first);
}
