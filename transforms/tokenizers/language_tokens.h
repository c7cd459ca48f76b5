#pragma once

#include <string>
#include <string_view>

#include "data/base/text.h"

// The tokens by which multilingual models name languages: deu_Latn, de_DE, __de__, <2de>, >>deu<<.
namespace onmt {

// The token for the language that the option `key` asks for, by the token itself or by any code of
// that language, with or without a script or region. Throws UsageError, listing the choices, if
// `wanted` is empty, unknown or ambiguous.
std::string choose_language_token(const Tokens& known, const std::string& wanted,
                                  std::string_view key);

}  // namespace onmt
