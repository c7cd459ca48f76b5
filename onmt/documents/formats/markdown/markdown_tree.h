#pragma once

#include <cmark-gfm.h>

#include <functional>
#include <memory>
#include <string_view>

// The tree that cmark-gfm makes of Markdown, with GitHub's extensions.
namespace onmt {

using MarkdownTree = std::unique_ptr<cmark_node, decltype(&cmark_node_free)>;

MarkdownTree parse_markdown(std::string_view text);

// Such as "paragraph" or "table_cell"; the extensions' types have no constants.
std::string_view markdown_type(cmark_node* node);

// A paragraph, a heading or a cell.
bool holds_inlines(cmark_node* node);

// The source of a block's inlines or HTML, without the signs of the blocks around it, and without
// blanks at its end. In a cell, escaped pipes are plain. Valid as long as the tree is.
std::string_view markdown_content(cmark_node* block);

// Visits each node before its children, without recursion. The root's depth is 0.
void walk_markdown(cmark_node* root, const std::function<void(cmark_node*, std::size_t)>& visit);

}  // namespace onmt
