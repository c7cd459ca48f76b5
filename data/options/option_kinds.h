#pragma once

#include "data/options/option.h"

// Short ways to write the rows of the option table.
namespace onmt::option_kinds {

using Text = std::string_view;

inline constexpr Range kPositive{.min = 1};
inline constexpr Range kOrMinusOne{.min = -1};
inline constexpr Range kAboveZero{.includes_min = false};
inline constexpr Range kBelowOne{.max = 1, .includes_max = false};
inline constexpr Range kShare{.max = 1};

inline OptionSpec boolean(Text name, Text fallback, Text help) {
  return {.name = name, .type = ValueType::boolean, .fallback = std::string(fallback), .help = help};
}
inline OptionSpec integer(Text name, Text fallback, Range range, Text help) {
  return {
      .name = name, .type = ValueType::integer, .fallback = std::string(fallback), .help = help, .range = range};
}
inline OptionSpec integers(Text name, Range range, Text help) {
  return {.name = name, .type = ValueType::integers, .help = help, .range = range};
}
inline OptionSpec real(Text name, Text fallback, Range range, Text help) {
  return {
      .name = name, .type = ValueType::real, .fallback = std::string(fallback), .help = help, .range = range};
}
// An integer or a real that takes one value for each stage of a run.
inline OptionSpec staged(OptionSpec option) {
  option.type = option.type == ValueType::real ? ValueType::reals : ValueType::integers;
  return option;
}

inline OptionSpec text(Text name, Text help) {
  return {.name = name, .type = ValueType::text, .help = help};
}
inline OptionSpec path(Text name, Text fallback, Text help) {
  return {.name = name, .type = ValueType::path, .fallback = std::string(fallback), .help = help};
}
inline OptionSpec duration(Text name, Text help) {
  return {.name = name, .type = ValueType::duration, .help = help};
}
inline OptionSpec size(Text name, Text help) {
  return {.name = name, .type = ValueType::size, .help = help};
}
inline OptionSpec choice(Text name, Text fallback, Text choices, Text help) {
  return {.name = name,
          .type = ValueType::choice,
          .fallback = std::string(fallback),
          .help = help,
          .choices = choices};
}
inline OptionSpec list(Text name, Text choices, Text help) {
  return {.name = name, .type = ValueType::choices, .help = help, .choices = choices};
}
inline OptionSpec words(Text name, Text help) {
  return {.name = name, .type = ValueType::words, .help = help};
}
inline OptionSpec also_as(Text letter, OptionSpec option) {
  option.letter = letter;
  return option;
}
inline OptionSpec mapping(Text name, Text help) {
  return {.name = name, .type = ValueType::mapping, .help = help};
}

}  // namespace onmt::option_kinds
