#pragma once

#include <optional>
#include <vector>

#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/html/html_text.h"
#include "onmt/documents/formats/markdown/block_place.h"
#include "onmt/documents/formats/markdown/markdown_inlines.h"

namespace onmt {

// A paragraph, heading, cell or block of HTML, with its segments. The tree must outlive it.
class MarkdownBlock {
 public:
  // Adds to `segments`. A block of HTML moves `scope` on. `cursor` is as for BlockPlace, and is
  // moved on too.
  MarkdownBlock(cmark_node* node, const SourceText& source, HtmlScope& scope, std::size_t& cursor,
                std::vector<Segment>& segments);

  [[nodiscard]] cmark_node* node() const { return node_; }
  [[nodiscard]] bool has_segments() const { return last_segment_ > first_segment_; }

  // Makes the edits, unless the targets are the sources or must be rejected. Call it once.
  void take_targets(std::vector<Segment>& segments);
  [[nodiscard]] const std::vector<TextEdit>& edits() const { return edits_; }

  // Whether a block of the edited file has the content that this one was meant to get.
  [[nodiscard]] bool has_become(cmark_node* translated) const;

  // Drops the edits, and rejects the targets.
  void reject(std::vector<Segment>& segments);

 private:
  void add_inline_segments(MarkdownInlines& read, std::size_t begin, const SourceText& source,
                           std::vector<Segment>& segments);
  std::vector<TextEdit> edit_html(std::vector<Segment>& segments);
  void edit_inlines(const MarkdownInlines& source, const BlockPlace& place,
                    std::vector<Segment>& segments);

  cmark_node* node_;
  std::optional<BlockPlace> place_;
  std::optional<MarkdownInlines> inlines_;
  std::optional<InlineSpan> core_;  // If it has text, that is its first segment.
  std::vector<std::pair<std::size_t, HtmlText>> html_;  // With its offset into the content.
  std::size_t first_segment_;
  std::size_t last_segment_ = 0;
  bool is_unwritable_ = false;
  std::vector<TextEdit> edits_;
  std::string new_content_;  // Valid while there are edits.
};

}  // namespace onmt
