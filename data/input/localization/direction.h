#pragma once

#include <cstdint>
#include <string>

#include "data/base/sides.h"

namespace onmt {

enum class Direction : std::uint8_t { as_written, reversed, foreign };

// How a bilingual file that states its languages serves a corpus's src_lang and tgt_lang. Any of
// the four may be empty, and then contradicts nothing.
Direction direction_of(const BothSides<std::string>& stated, const BothSides<std::string>& wanted);

}  // namespace onmt
