#include "onmt/recipe/reference_page.h"

#include <fmt/ranges.h>

#include "data/base/text.h"
#include "onmt/recipe/compat/foreign_options.h"
#include "onmt/recipe/presets.h"

namespace onmt {
namespace {

constexpr std::string_view kIntroduction = R"(# Options

<!-- Generated from the option table: build/tools/option-reference > docs/options.md -->

Every option is a key of the YAML recipe and a flag, spelled `-name` or `--name` and never
abbreviated. A flag overrides the recipe, which overrides its preset, which overrides the default.
A boolean flag alone means true, and `-name false` switches it off. In YAML, a list of one value
stands for that value, and an empty value leaves the option unset. Paths are relative to the
working directory.

One recipe serves all commands: each checks every key and uses its own. An unknown key is an error.
`onmt-model` takes flags only.
)";

std::string option_table(std::span<const OptionSpec> options) {
  std::string table = "| Option | Takes | Default | Meaning |\n|---|---|---|---|\n";
  for (const OptionSpec& option : options) {
    if (option.help.empty()) continue;
    table +=
        fmt::format("| `{}` | {} | {} | {} |\n", option.name, describe_values(option),
                    replace_all(option.fallback, "<", "\\<"), replace_all(option.help, "<", "\\<"));
  }
  return table;
}

std::string foreign_section() {
  return fmt::format(
      "\n## Other toolkits' options\n\nThese are accepted with a note, and do nothing: `{}`.\n\n"
      "These are not implemented, and are refused unless their value switches them off: `{}`.\n",
      fmt::join(obsolete_option_names(), "`, `"), fmt::join(refused_option_names(), "`, `"));
}

std::string preset_section() {
  std::string section = "\n## Presets\n\n";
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
A preset gives up its `batch_size` if you change `batch_type`, its `share_embeddings` if you switch
off `share_vocab`, and its `param_init_method` if you set `param_init` or `param_init_glorot`. If
you change `optim` or `decay_method`, you must set `learning_rate` too.
)";
}

}  // namespace

std::string option_reference_page() {
  std::string page(kIntroduction);
  for (const OptionGroup& group : option_groups()) {
    std::vector<std::string_view> commands;
    commands.reserve(group.commands.size());
    for (const Command command : group.commands) commands.push_back(command_name(command));
    page += fmt::format("\n## {}\n\nFor `{}`.\n\n{}", group.title, fmt::join(commands, "`, `"),
                        option_table(group.options));
  }
  page +=
      "\n## Keys of a corpus\n\nUnder each name in `data`. The corpus named `valid` is for "
      "validation.\n\n";
  std::vector<std::string_view> overrides;
  for (const OptionSpec& option : corpus_options()) {
    if (option.help.empty()) overrides.push_back(option.name);
  }
  return fmt::format("{}{}\nA corpus may also replace the top-level `{}`.\n{}", page,
                     option_table(corpus_options()), fmt::join(overrides, "`, `"),
                     preset_section() + foreign_section());
}

}  // namespace onmt
