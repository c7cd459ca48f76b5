#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onmt/documents/formats/markdown/markdown_inlines.h"

// Writes the content of a translated block of Markdown.
namespace onmt {

// For text that does not start a line. It also serves within a link's title if `is_aside`.
std::string escape_markdown(std::string_view text, bool is_aside);

// `inlines` are the block's own, with new text and in a new order. `edits` are of its asides and
// tags.
//
// Whether a sign makes an emphasis depends on its neighbours, so the library reads the result
// again. If it finds other inlines, emphases are written as HTML. Returns nothing if even that
// fails.
std::optional<std::string> write_markdown_inlines(cmark_node* block, const MarkdownInlines& source,
                                                  const Inlines& inlines,
                                                  std::vector<TextEdit> edits);

}  // namespace onmt
