#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Every option is declared once, here, for YAML, flags, --help and the reference page.
namespace onmt {

enum class Command : std::uint8_t {
  preprocess,
  train,
  translate,
  average,
  release,
  info,
  score,
  merge,
  import
};

std::string_view command_name(Command command);
std::string_view command_summary(Command command);

enum class ValueType : std::uint8_t {
  boolean,
  integer,
  integers,  // A list.
  real,
  reals,  // A list.
  text,
  path,
  duration,
  size,
  choice,
  choices,
  words,    // A list.
  mapping,  // Kept as one word, in YAML's flow style.
};

// The numbers that an option accepts.
struct Range {
  double min = 0;
  double max = std::numeric_limits<std::int32_t>::max();
  bool includes_min = true;
  bool includes_max = true;
};

struct OptionSpec {
  std::string_view name;
  ValueType type;
  std::string_view fallback;  // The default as a user would write it; empty if there is none.
  std::string_view help;
  Range range;
  std::string_view choices;  // Separated by spaces. For a number: a word that may stand for one.
  std::string_view letter;   // A flag of one letter, where OpenNMT-py has one.

  [[nodiscard]] bool is_list() const {
    return type == ValueType::integers || type == ValueType::reals || type == ValueType::choices ||
           type == ValueType::words;
  }
};

struct OptionGroup {
  std::string_view title;
  std::vector<Command> commands;
  std::vector<OptionSpec> options;

  [[nodiscard]] bool serves(Command command) const;
};

std::span<const OptionGroup> option_groups();

// Parts of them.
std::vector<OptionGroup> model_option_groups();
std::vector<OptionGroup> data_option_groups();
std::vector<OptionGroup> translate_option_groups();
std::vector<OptionGroup> convert_option_groups();
OptionGroup import_option_group();
OptionGroup tuning_option_group();
// Rows that stand in several groups.
OptionSpec bleu_tokenizer_option();
OptionSpec base_model_option();

// The keys of one entry under `data`. Those without help replace the top-level option of that name.
std::span<const OptionSpec> corpus_options();

std::vector<const OptionSpec*> options_of(Command command);

// Null if the command has no such option.
const OptionSpec* find_option(Command command, std::string_view name);

}  // namespace onmt
