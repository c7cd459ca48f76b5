// Generates the page of options from the table of options and the presets.

#include <fmt/ranges.h>

#include "onmt/preprocess/options/data_options.h"
#include "onmt/recipe/compat/foreign_options.h"
#include "onmt/recipe/option_table.h"
#include "onmt/recipe/presets.h"

namespace onmt {
namespace {

constexpr std::string_view kIntroduction = R"(# Options

<!-- Generated from the option table: build/tools/option-reference > docs/options.md -->

This page lists every option of every command. You can set an option as a key of the YAML recipe or
as a flag. For example, the line `train_steps: 5000` in the recipe and the flag `-train_steps 5000`
mean the same.

- A flag overrides the recipe, the recipe overrides its [preset](#presets), and the preset overrides
  the default.
- A flag is spelled `-name` or `--name`, and cannot be abbreviated.
- A boolean flag without a value means true. Write `-name false` to switch it off.
- In YAML, a list of one value stands for that value, and an empty value leaves the option unset.
- Paths are relative to the working directory, not to the recipe.

One recipe serves `onmt-preprocess`, `onmt-train` and `onmt-translate`. Each of them checks every
key, and uses those that are its own. An unknown key is an error. `onmt-model` reads no recipe and
takes only flags, and `onmt-serve` has [a file of its own](serving.md#several-models).

In a terminal, `--help` shows examples and the options that most runs need, and `--help-all` lists
all options of a command.
)";

std::string foreign_section() {
  return fmt::format(
      "\n## Other toolkits' options\n\nThese options of OpenNMT-py and Eole are accepted, but do "
      "nothing here, and the log says so: `{}`.\n\nThese options ask for features that are not "
      "implemented. They are refused unless their value switches the feature off: `{}`.\n",
      fmt::join(obsolete_option_names(option_groups()), "`, `"),
      fmt::join(refused_option_names(option_groups()), "`, `"));
}

std::string preset_section() {
  std::string section =
      "\n## Presets\n\nThe option `preset` sets many options at once. Choose one by the size of "
      "your corpus:\n\n";
  std::string head = "| Option |";
  std::string rule = "|---|";
  for (const Preset& preset : presets()) {
    section += fmt::format("- `{}`: {}\n", preset.name, preset.purpose);
    head += fmt::format(" {} |", preset.name);
    rule += "---|";
  }
  section += fmt::format("\n{}\n{}\n", head, rule);
  for (std::size_t row = 0; row < presets()[0].values.size(); ++row) {
    section += fmt::format("| `{}` |", presets()[0].values[row].first);
    for (const Preset& preset : presets())
      section += fmt::format(" {} |", preset.values[row].second);
    section += '\n';
  }
  const Preset& finetune = finetune_preset();
  section += fmt::format("\n`{}`: {}\n\n| Option | {} |\n|---|---|\n", finetune.name,
                         finetune.purpose, finetune.name);
  for (const auto& [key, value] : finetune.values)
    section += fmt::format("| `{}` | {} |\n", key, value);
  return section + R"(
Some of a preset's values only make sense together. If you change `batch_type`, the preset does not
set `batch_size`. If you switch off `share_vocab`, it does not set `share_embeddings`. If you set
`param_init` or `param_init_glorot`, it does not set `param_init_method`. If you change `optim` or
`decay_method`, you must set `learning_rate` too.

`auto` and `student` choose their values for each run; see [planning](planning.md) and
[students](students.md).
)";
}

}  // namespace

std::string option_reference_page() {
  std::string page(kIntroduction);
  for (const OptionGroup& group : option_groups()) {
    std::vector<std::string_view> commands;
    commands.reserve(group.commands.size());
    for (const Command command : group.commands) commands.push_back(command_text(command).name);
    page += fmt::format("\n## {}\n\nThese options are for `{}`.\n\n{}", group.title,
                        fmt::join(commands, "`, `"), markdown_table(group.options));
  }
  page +=
      "\n## Keys of a corpus\n\nThese keys go under the name of each corpus in `data`. The "
      "corpus named `valid` is used for validation.\n\n";
  std::vector<std::string_view> overrides;
  for (const OptionSpec& option : corpus_rows()) {
    if (option.help.empty()) overrides.push_back(option.name);
  }
  return fmt::format(
      "{}{}\nA corpus may also have its own value for these top-level options: `{}`.\n{}", page,
      markdown_table(corpus_rows()), fmt::join(overrides, "`, `"),
      preset_section() + foreign_section());
}

}  // namespace onmt
