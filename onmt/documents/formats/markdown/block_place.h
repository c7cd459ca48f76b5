#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onmt/documents/formats/common/source_text.h"
#include "onmt/documents/formats/markdown/markdown_tree.h"

// Finds where the content of a block of Markdown lies in the file. The library's columns are often
// wrong, so only its line numbers are used, and the content is sought in those lines.
namespace onmt {

class BlockPlace {
 public:
  // The block holds inlines or HTML. `cursor` is where the previous block's content ended. Returns
  // nothing if the content is not found. `source` must outlive the result.
  static std::optional<BlockPlace> find(cmark_node* block, const SourceText& source,
                                        std::size_t cursor);

  [[nodiscard]] TextRange range() const { return range_; }

  // From an offset into the content. In a cell it is not exact, because of escaped pipes.
  [[nodiscard]] std::size_t to_source_offset(std::size_t offset) const;

  // Gives each further line of a replacement the signs of the quotes and lists around the block.
  [[nodiscard]] std::string indent(std::string_view replacement) const;

 private:
  struct LineEnd {
    std::size_t in_content = 0;
    std::size_t in_source = 0;
  };

  BlockPlace(const SourceText& source, TextRange range, std::vector<LineEnd> line_ends);
  static std::optional<BlockPlace> find_lines(cmark_node* block, const SourceText& source);

  const SourceText* source_;
  TextRange range_;
  std::vector<LineEnd> line_ends_;  // Before any blanks.
};

}  // namespace onmt
