#pragma once

#include <cstdint>
#include <set>

#include "data/options/option.h"

// Why a person should look at a segment's translation. docs/documents.md explains each reason.
namespace onmt {

enum class Flag : std::uint8_t {
  placed_by_alignment,
  term_inserted,
  numbers_differ,
  markup_removed,
  cut_off,
  // With these, some or all of the source is left as it was.
  no_output,
  invalid_output,
  too_large,
};
template <>
inline constexpr std::string_view kNames<Flag> =
    "placed_by_alignment term_inserted numbers_differ markup_removed cut_off no_output "
    "invalid_output too_large";

using Flags = std::set<Flag>;

}  // namespace onmt
