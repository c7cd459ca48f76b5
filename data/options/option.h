#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/text.h"

// The declaration of an option. The YAML reader, the flags, the help, the shell completions and
// the page of options all derive from it.

namespace onmt {

// An option's value is kept as the words that the user wrote, in YAML or after a flag.
using Words = std::vector<std::string>;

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
  choices,  // A list.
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

inline constexpr Range kPositive{.min = 1};
inline constexpr Range kOrMinusOne{.min = -1};
inline constexpr Range kAboveZero{.includes_min = false};
inline constexpr Range kBelowOne{.max = 1, .includes_max = false};
inline constexpr Range kShare{.max = 1};

// One row of the table of options. Its views must point to text that lasts as long as the
// program, such as literals.
struct OptionSpec {
  std::string_view name;
  ValueType type;
  std::string fallback;  // The default as a user would write it; empty if there is none.
  std::string_view help;
  Range range;
  std::string_view choices;  // Separated by spaces. For a number: a word that may stand for one.
  std::string_view letter;   // A flag of one letter, where OpenNMT-py has one.
  // Values that other toolkits accept, separated by spaces. They are refused as not implemented,
  // so that the user does not look for a typing mistake.
  std::string_view unimplemented;
  // A list that pairs up with another by position, so that a repeated flag always extends it.
  bool is_positional = false;

  [[nodiscard]] bool is_list() const {
    return type == ValueType::integers || type == ValueType::reals || type == ValueType::choices ||
           type == ValueType::words;
  }
};

// Returns null if none of the rows has that name.
inline const OptionSpec* find_option(std::span<const OptionSpec> rows, std::string_view name) {
  const auto found = std::ranges::find(rows, name, &OptionSpec::name);
  return found == rows.end() ? nullptr : &*found;
}

// How recipes and checkpoints spell an enum's values: in their order, with spaces between. An enum
// that is an option's value specialises this beside its definition.
template <class Enum>
inline constexpr std::string_view kNames;

template <class Enum>
std::string name_of(Enum value) {
  return split_tokens(kNames<Enum>).at(static_cast<std::size_t>(value));
}

// An unknown name gives the first value, so a caller with unchecked input must compare name_of
// the result with its input.
template <class Enum>
Enum value_named(std::string_view name) {
  const Tokens names = split_tokens(kNames<Enum>);
  const auto found = std::ranges::find(names, name);
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

// Short ways to write a row by hand, for an option that is not a field of a struct (fields.h).
namespace option_kinds {

using Text = std::string_view;

inline OptionSpec boolean(Text name, Text fallback, Text help) {
  return {name, ValueType::boolean, std::string(fallback), help};
}
inline OptionSpec integer(Text name, Text fallback, Range range, Text help) {
  return {name, ValueType::integer, std::string(fallback), help, range};
}
inline OptionSpec integers(Text name, Range range, Text help) {
  return {name, ValueType::integers, "", help, range};
}
inline OptionSpec real(Text name, Text fallback, Range range, Text help) {
  return {name, ValueType::real, std::string(fallback), help, range};
}
inline OptionSpec path(Text name, Text fallback, Text help) {
  return {name, ValueType::path, std::string(fallback), help};
}
inline OptionSpec choice(Text name, Text fallback, Text choices, Text help) {
  return {name, ValueType::choice, std::string(fallback), help, {}, choices};
}
inline OptionSpec list(Text name, Text choices, Text help) {
  return {name, ValueType::choices, "", help, {}, choices};
}
inline OptionSpec text(Text name, Text help) {
  return {name, ValueType::text, "", help};
}
inline OptionSpec duration(Text name, Text help) {
  return {name, ValueType::duration, "", help};
}
inline OptionSpec size(Text name, Text help) {
  return {name, ValueType::size, "", help};
}
inline OptionSpec words(Text name, Text help) {
  return {name, ValueType::words, "", help};
}
inline OptionSpec mapping(Text name, Text help) {
  return {name, ValueType::mapping, "", help};
}

// Makes an integer or a real take one value for each stage of a run.
inline OptionSpec staged(OptionSpec option) {
  option.type = option.type == ValueType::real ? ValueType::reals : ValueType::integers;
  return option;
}

// Each of these three amends a row, which may be an OptionSpec or a Field.
template <class Row>
Row also_as(Text letter, Row row) {
  static_cast<OptionSpec&>(row).letter = letter;
  return row;
}

template <class Row>
Row refusing(Text unimplemented, Row row) {
  static_cast<OptionSpec&>(row).unimplemented = unimplemented;
  return row;
}

inline OptionSpec positional(OptionSpec list) {
  list.is_positional = true;
  return list;
}

// Limits a text, or each word of a list, to the choices.
template <class Row>
Row one_of(Text choices, Row row) {
  auto& option = static_cast<OptionSpec&>(row);
  option.type = option.is_list() ? ValueType::choices : ValueType::choice;
  option.choices = choices;
  return row;
}

}  // namespace option_kinds
}  // namespace onmt
