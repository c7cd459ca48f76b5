#include "onmt/documents/formats/markdown/markdown_tree.h"

#include <cmark-gfm-extension_api.h>

#include "onmt/documents/formats/common/inlines.h"

// Its header includes a file that is not installed with every build of the library.
extern "C" void cmark_gfm_core_extensions_ensure_registered();

namespace onmt {

MarkdownTree parse_markdown(std::string_view text) {
  cmark_gfm_core_extensions_ensure_registered();
  const std::unique_ptr<cmark_parser, decltype(&cmark_parser_free)> parser(
      cmark_parser_new(CMARK_OPT_FOOTNOTES), cmark_parser_free);
  for (const char* name : {"table", "strikethrough", "autolink", "tasklist"})
    cmark_parser_attach_syntax_extension(parser.get(), cmark_find_syntax_extension(name));
  cmark_parser_feed(parser.get(), text.data(), text.size());
  return {cmark_parser_finish(parser.get()), cmark_node_free};
}

std::string_view markdown_type(cmark_node* node) {
  return node == nullptr ? "" : cmark_node_get_type_string(node);
}

bool holds_inlines(cmark_node* node) {
  return is_among("paragraph heading table_cell", markdown_type(node));
}

std::string_view markdown_content(cmark_node* block) {
  // The library never initialises the content of a cell that it has added to a short row.
  if (holds_inlines(block) && cmark_node_first_child(block) == nullptr) return "";
  const std::string_view content =
      holds_inlines(block) ? cmark_node_get_string_content(block) : cmark_node_get_literal(block);
  return content.substr(0, content.find_last_not_of(kBlanks) + 1);
}

void walk_markdown(cmark_node* root, const std::function<void(cmark_node*, std::size_t)>& visit) {
  std::size_t depth = 0;
  for (cmark_node* node = root;;) {
    visit(node, depth);
    if (cmark_node* child = cmark_node_first_child(node)) {
      node = child;
      ++depth;
      continue;
    }
    for (; node != root && cmark_node_next(node) == nullptr; --depth)
      node = cmark_node_parent(node);
    if (node == root) return;
    node = cmark_node_next(node);
  }
}

}  // namespace onmt
