#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "data/base/text.h"

namespace onmt {

// How recipes and checkpoints spell an enum's values: in their order, with spaces between.
template <class Enum>
inline constexpr std::string_view kNames;

template <class Enum>
std::string name_of(Enum value) {
  return split_tokens(kNames<Enum>).at(static_cast<std::size_t>(value));
}

// The first value if the name is unknown, so a caller with unchecked input compares name_of it.
template <class Enum>
Enum value_named(std::string_view name) {
  const Tokens names = split_tokens(kNames<Enum>);
  const auto found = std::ranges::find(names, name);
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

}  // namespace onmt
