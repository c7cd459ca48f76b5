#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "data/input/byte_source.h"

// Detects a text's encoding, and converts the text to UTF-8.
namespace onmt {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_known_encoding(const std::string& name);

struct DecodedSource {
  // UTF-8 without a byte order mark. Bytes that are invalid in the original encoding become invalid
  // UTF-8, so that the reader can report them.
  std::unique_ptr<ByteSource> text;
  std::string encoding;
};

// Takes the first encoding that applies: that of a byte order mark; UTF-16, if the start clearly is
// that; UTF-8, if the first bytes beyond ASCII are valid UTF-8; `named`; that of an XML
// declaration; UTF-8. Messages call the source `name`.
DecodedSource decode_text(std::unique_ptr<ByteSource> bytes, const std::string& named,
                          std::string_view name);

// The end of an error message about text that is not valid in `encoding`, with a remedy.
std::string explain_invalid_text(std::string_view encoding);

}  // namespace onmt
