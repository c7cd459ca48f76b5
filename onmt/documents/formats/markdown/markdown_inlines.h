#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onmt/documents/base/segment.h"
#include "onmt/documents/formats/common/source_text.h"
#include "onmt/documents/formats/markdown/markdown_tree.h"

// The inlines of a block of Markdown, and the way in which each is spelled in the block's content.
// The library's tree has lost that: which sign made an emphasis, or which label a link. So the tree
// is laid over the content. All ranges are of markdown_content.
namespace onmt {

struct MarkdownCode {
  std::string element;  // What it becomes in HTML, such as "em".
  TextRange start;      // All of it, unless it is a pair.
  TextRange end;
  bool is_native = true;  // It is not written as HTML.
  // Replaces `end` for a link whose text is also its label, since that text is going to change.
  std::string labelled_end;
};

// A link's title or an image's description, which is translated by itself.
struct MarkdownAside {
  TextRange range;
  std::string text;
  std::string labelled_end;  // As above, in which case the range includes the image's end.
};

struct MarkdownInlines {
  Inlines inlines;  // Their ids are indexes into `codes`.
  std::vector<MarkdownCode> codes;
  std::vector<MarkdownAside> asides;
  std::vector<TextRange> tags;  // The start tags of HTML whose attributes may be translated.
  std::string definitions;      // Markdown that defines each label and footnote that is used.
};

// Nothing if the tree does not fit the content.
std::optional<MarkdownInlines> read_markdown_inlines(cmark_node* block);

}  // namespace onmt
