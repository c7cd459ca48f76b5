#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

// The declaration of one option. YAML, flags, help and the page of options all derive from it.

namespace onmt {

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
  std::string fallback;  // The default as a user would write it; empty if there is none.
  std::string_view help;
  Range range;
  std::string_view choices;  // Separated by spaces. For a number: a word that may stand for one.
  std::string_view letter;   // A flag of one letter, where OpenNMT-py has one.

  [[nodiscard]] bool is_list() const {
    return type == ValueType::integers || type == ValueType::reals || type == ValueType::choices ||
           type == ValueType::words;
  }
};

}  // namespace onmt
