#include <algorithm>
#include <sstream>

#include "data/base/text.h"
#include "onmt/distill/distill_options.h"
#include "onmt/formats/command_options.h"
#include "onmt/formats/import/import_options.h"
#include "onmt/inference/jobs/translate_options.h"
#include "onmt/recipe/command_line.h"
#include "onmt/recipe/option_table.h"
#include "onmt/train/options/train_options.h"
#include "tests/support/checks.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

std::string printed_for(Command command, const std::string& flag) {
  std::ostringstream out;
  CHECK_FALSE(parse_command_line(command, {flag}, out).has_value());
  return out.str();
}

// Throws UsageError if the command would refuse its options before it opens any file.
void read_options_of(Recipe recipe) {
  if (recipe.command == Command::preprocess) preprocess_options(recipe);
  if (recipe.command == Command::train) train_options(recipe);
  if (recipe.command == Command::translate) translate_options(recipe);
  if (recipe.command == Command::average) average_options(recipe);
  if (recipe.command == Command::release) release_options(recipe);
  if (recipe.command == Command::info) inspected_model(recipe);
  if (recipe.command == Command::score) score_options(recipe);
  if (recipe.command == Command::merge) merge_options(recipe);
  if (recipe.command == Command::shortlist) shortlist_options(recipe);
  if (recipe.command == Command::import) import_options(recipe);
}

TEST_CASE("the help is short, opens with the usage and ends by pointing to --help-all") {
  for (const CommandText& text : command_texts()) {
    const std::string name(text.name);
    const std::string help = printed_for(text.command, "--help");
    CAPTURE(help);
    CHECK(help.starts_with("Usage: " + name + " -"));
    CHECK(help.ends_with(name + " --help-all\n"));
    CHECK(split_lines(help).size() <= 64);
    CHECK(std::ranges::all_of(split_lines(help),
                              [](const auto& line) { return line.size() <= 100; }));
    for (const char* flag : {"-h", "-help"}) CHECK(printed_for(text.command, flag) == help);
  }
}

TEST_CASE_METHOD(ScratchFolder, "every example and option in the help is one that parses") {
  for (const CommandText& text : command_texts()) {
    write_file("recipe.yaml", text.recipe);
    const std::string start = "  " + std::string(text.name);
    std::size_t examples = 0;
    std::size_t options = 0;
    for (const auto& line : split_lines(printed_for(text.command, "-help"))) {
      CAPTURE(line);
      if (line.starts_with(start)) {
        const std::string flags(line.substr(0, line.find_first_of("<>")).substr(start.size()));
        CHECK_NOTHROW(read_options_of(parse_flags(text.command, flags)));
        ++examples;
      } else if (line.starts_with("  -")) {
        CHECK(find_option(text.command, split_tokens(line).at(0).substr(1)) != nullptr);
        ++options;
      }
    }
    CHECK((examples > 0 && examples == text.examples.size() && options > 0));
  }
}

TEST_CASE("the full help lists all of a command's own options, in each of its spellings") {
  for (const CommandText& text : command_texts()) {
    const std::string help = printed_for(text.command, "--help-all");
    for (const OptionSpec* option : options_of(text.command))
      CHECK_THAT(help, ContainsSubstring("--" + std::string(option->name) + ' '));
    for (const char* flag : {"-help-all", "-help_all", "--help_all"})
      CHECK(printed_for(text.command, flag) == help);
  }
  const std::string help = printed_for(Command::translate, "-help-all");
  CHECK_THAT(help, ContainsSubstring("--beam_size") && !ContainsSubstring("--heads"));
  CHECK_THAT(help, ContainsSubstring("Hypotheses kept per sentence"));
}

TEST_CASE("an unknown flag and the completions both lead to -help-all") {
  CHECK_THAT(error_of([] { parse_flags(Command::train, "-xyzzyxyzzy"); }),
             ContainsSubstring("see -help-all"));
  CHECK_THAT(bash_completions(command_texts(), option_groups()),
             ContainsSubstring("names='help help-all version config "));
}

TEST_CASE("no command has two options of one name") {
  for (const CommandText& text : command_texts()) {
    for (const OptionSpec* option : options_of(text.command)) {
      CAPTURE(text.name, option->name);
      CHECK(find_option(text.command, option->name) == option);
    }
  }
}

TEST_CASE("the options page matches the option table") {
  INFO("run: build/tools/option-reference > docs/options.md");
  CHECK(read_file(source_dir() / "docs/options.md") == option_reference_page());
}

}  // namespace
}  // namespace onmt::test
