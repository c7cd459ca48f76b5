#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "data/input/byte_source.h"

namespace onmt {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_known_encoding(const std::string& name);

struct DecodedSource {
  // UTF-8 without a byte order mark. What is not valid in the encoding is not valid here either.
  std::unique_ptr<ByteSource> text;
  std::string encoding;
};

// The encoding is the first of these: what a byte order mark says; UTF-16 if the start is
// plainly that; UTF-8 if the first bytes beyond ASCII are; `named`; what an XML declaration says;
// UTF-8. Messages call the source `name`.
DecodedSource decode_text(std::unique_ptr<ByteSource> bytes, const std::string& named,
                          std::string_view name);

// The finding and the remedy, for text that is not valid in `encoding`. `sample` starts there.
std::string explain_invalid_text(std::string_view encoding, std::string_view sample);

}  // namespace onmt
