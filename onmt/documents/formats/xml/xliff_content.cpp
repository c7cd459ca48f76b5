#include "onmt/documents/formats/xml/xliff_content.h"

#include <algorithm>

#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

bool is_protected_in_xliff(const xmlNode* element) {
  return attribute_of(element, "translate") == "no" ||
         attribute_of(element, "mtype") == "protected";
}

// What the two ends of a split code have in common.
std::string xliff_code_key(const xmlNode* element) {
  for (const char* attribute : {"startRef", "rid"}) {
    if (std::string key = attribute_of(element, attribute); !key.empty()) return key;
  }
  return attribute_of(element, "id");
}

// The end of a protected range of XLIFF 2, or the last sibling if it ends in another segment.
xmlNode* end_of_xliff_range(xmlNode* start) {
  const std::string key = xliff_code_key(start);
  xmlNode* node = start;
  while (node->next != nullptr && (element_name(node) != "em" || xliff_code_key(node) != key))
    node = node->next;
  return node;
}

Inline::Kind kind_of_xliff_code(const xmlNode* node) {
  if (attribute_of(node, "ctype") == "lb" || attribute_of(node, "subType") == "xlf:lb")
    return Inline::Kind::line_break;
  const bool is_mark = node->type != XML_ELEMENT_NODE ||
                       is_among("bx ex bpt ept it sc ec sm em", element_name(node));
  return is_mark ? Inline::Kind::mark : Inline::Kind::word;
}

std::vector<std::size_t> ids_in_order(const Inlines& inlines) {
  std::vector<std::size_t> ids;
  for (const Inline& piece : inlines) {
    if (piece.kind != Inline::Kind::text) ids.push_back(piece.id);
  }
  return ids;
}

}  // namespace

XliffContent::XliffContent(const xmlNode* source)
    : keeps_spaces_(xmlNodeGetSpacePreserve(source) == 1 ||
                    std::ranges::all_of(children_of(source), is_text_node)) {
  read(source);
}

std::size_t XliffContent::add(Inline::Kind kind, xmlNode* first, xmlNode* last) {
  inlines_.push_back({.kind = kind, .id = codes_.size()});
  codes_.push_back({.first = first, .last = last});
  has_fixed_order_ |= is_among("no firstNo", attribute_of(first, "canReorder"));
  return inlines_.size() - 1;
}

// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is limited.
void XliffContent::read(const xmlNode* parent) {
  std::vector<std::size_t> starts;  // Of split codes, among the inlines.
  for (xmlNode* node = parent->children; node != nullptr; node = node->next) {
    const std::string_view name = element_name(node);
    if (is_text_node(node)) {
      (keeps_spaces_ ? append_text : append_collapsed)(inlines_, from_xml(node->content));
    } else if (is_protected_in_xliff(node)) {
      xmlNode* last = name == "sm" ? end_of_xliff_range(node) : node;
      inlines_[add(Inline::Kind::word, node, last)].text = text_within(node);
      node = last;
    } else if (is_among("g mrk pc", name) && node->children != nullptr) {
      const std::size_t id = inlines_[add(Inline::Kind::open, node, node)].id;
      read(node);
      inlines_.push_back({.kind = Inline::Kind::close, .id = id});
    } else if (is_among("ex ept ec em", name) && !starts.empty() &&
               xliff_code_key(codes_[inlines_[starts.back()].id].first) == xliff_code_key(node)) {
      const std::size_t id = inlines_[starts.back()].id;
      inlines_[starts.back()].kind = Inline::Kind::open;
      codes_[id].last = node;
      inlines_.push_back({.kind = Inline::Kind::close, .id = id});
      starts.pop_back();
    } else {
      const std::size_t at = add(kind_of_xliff_code(node), node, node);
      if (is_among("bx bpt sc sm", name)) starts.push_back(at);
    }
  }
}

bool XliffContent::allows(const Inlines& target) const {
  if (has_fixed_order_) return ids_in_order(target) == ids_in_order(inlines_);
  // Marks are the ends of codes that overlap, and an end must not come before its start.
  return ids_of(target, Inline::Kind::mark) == ids_of(inlines_, Inline::Kind::mark);
}

void XliffContent::write(const Inlines& target, xmlNode* parent) const {
  for (const Inline& piece : target) {
    if (piece.kind == Inline::Kind::text) {
      append_text_node(parent, piece.text);
      continue;
    }
    const Code& code = codes_.at(piece.id);
    if (piece.kind == Inline::Kind::open && code.first == code.last) {
      parent = append_copy(parent, code.first, false);
    } else if (piece.kind == Inline::Kind::close && code.first == code.last) {
      parent = parent->parent;
    } else if (piece.kind == Inline::Kind::open || piece.kind == Inline::Kind::close) {
      append_copy(parent, piece.kind == Inline::Kind::open ? code.first : code.last, true);
    } else {
      for (xmlNode* node = code.first; node != code.last->next; node = node->next)
        append_copy(parent, node, true);
    }
  }
}

}  // namespace onmt
