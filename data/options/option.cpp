#include "data/options/option.h"

#include <algorithm>

#include "data/base/text.h"

namespace onmt {

const OptionSpec* find_option(std::span<const OptionSpec> rows, std::string_view name) {
  const auto found = std::ranges::find(rows, name, &OptionSpec::name);
  return found == rows.end() ? nullptr : &*found;
}

std::string nth_name(std::string_view names, std::size_t index) {
  return split_tokens(names).at(index);
}

std::size_t index_of_name(std::string_view names, std::string_view name) {
  const Tokens all = split_tokens(names);
  const auto found = std::ranges::find(all, name);
  return found == all.end() ? 0 : static_cast<std::size_t>(found - all.begin());
}

namespace option_kinds {

OptionSpec boolean(Text name, Text fallback, Text help) {
  return {
      .name = name, .type = ValueType::boolean, .fallback = std::string(fallback), .help = help};
}

OptionSpec integer(Text name, Text fallback, Range range, Text help) {
  return {.name = name,
          .type = ValueType::integer,
          .fallback = std::string(fallback),
          .help = help,
          .range = range};
}

OptionSpec integers(Text name, Range range, Text help) {
  return {.name = name, .type = ValueType::integers, .help = help, .range = range};
}

OptionSpec real(Text name, Text fallback, Range range, Text help) {
  return {.name = name,
          .type = ValueType::real,
          .fallback = std::string(fallback),
          .help = help,
          .range = range};
}

OptionSpec text(Text name, Text help) {
  return {.name = name, .type = ValueType::text, .help = help};
}

OptionSpec path(Text name, Text fallback, Text help) {
  return {.name = name, .type = ValueType::path, .fallback = std::string(fallback), .help = help};
}

OptionSpec duration(Text name, Text help) {
  return {.name = name, .type = ValueType::duration, .help = help};
}

OptionSpec size(Text name, Text help) {
  return {.name = name, .type = ValueType::size, .help = help};
}

OptionSpec choice(Text name, Text fallback, Text choices, Text help) {
  return {.name = name,
          .type = ValueType::choice,
          .fallback = std::string(fallback),
          .help = help,
          .choices = choices};
}

OptionSpec list(Text name, Text choices, Text help) {
  return {.name = name, .type = ValueType::choices, .help = help, .choices = choices};
}

OptionSpec words(Text name, Text help) {
  return {.name = name, .type = ValueType::words, .help = help};
}

OptionSpec mapping(Text name, Text help) {
  return {.name = name, .type = ValueType::mapping, .help = help};
}

OptionSpec staged(OptionSpec option) {
  option.type = option.type == ValueType::real ? ValueType::reals : ValueType::integers;
  return option;
}

}  // namespace option_kinds
}  // namespace onmt
