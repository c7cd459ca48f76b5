#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "data/base/json_fwd.h"
#include "data/base/text.h"

// The components of a Hugging Face tokenizer.json that come before and after its model: the
// normalizer, the pre-tokenizer and the decoder.
namespace onmt {

// Rewrites or splits each of the parts of a text, which are valid UTF-8. `starts_text` tells
// whether the first of them begins the text. A step holds ICU's matchers, so one thread uses it.
using TextStep = std::function<void(Tokens& parts, bool starts_text)>;

// `component` is the value of that name in the file; null does nothing. A type that is not
// implemented is a DataError that names it, and a malformed component a Json::exception.
TextStep make_normalizer(const Json& component);
TextStep make_pre_tokenizer(const Json& component);
// Its parts are tokens, and afterwards they are to be joined without spaces. Those may be bytes
// that are not UTF-8.
TextStep make_decoder(const Json& component);

// How byte fallback spells a byte: <0x0A>.
std::string byte_token(unsigned char byte);

}  // namespace onmt
