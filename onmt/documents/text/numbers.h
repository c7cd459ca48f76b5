#pragma once

#include <string_view>

#include "data/base/text.h"

namespace onmt {

// The runs of digits in a text, sorted, in a spelling that all languages share: ASCII digits,
// without leading zeros and without the separators of thousands. So 1,250.5 and 1 250,5 give the
// same.
Tokens numbers_in(std::string_view text);

}  // namespace onmt
