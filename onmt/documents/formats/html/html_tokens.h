#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onmt/documents/formats/common/source_text.h"

// HTML as the tokens of libxml2's HTML5 tokenizer. Its tree is not used: that is built by the rules
// of HTML 4, so writing it out again would change what a browser makes of a page.
namespace onmt {

struct HtmlAttribute {
  std::string name;
  std::string value;
};

struct HtmlToken {
  // `other` is a comment, a doctype, or the content of a script or a style.
  enum class Kind : std::uint8_t { text, start, end, other };

  Kind kind = Kind::text;
  bool closes_itself = false;  // It ends with "/>".
  TextRange range;
  std::string text;  // With its references resolved. For a tag, its name in lower case.
  std::vector<HtmlAttribute> attributes;

  // Empty if there is none.
  [[nodiscard]] std::string_view attribute(std::string_view name) const;
};

// Any UTF-8 is valid. Each token starts where the last one ends, and no two texts are neighbours.
std::vector<HtmlToken> tokenize_html(std::string_view html);

std::string escape_html(std::string_view text);

// The start tag with the token's attributes, which may have been changed.
std::string write_start_tag(const HtmlToken& tag);

}  // namespace onmt
