#pragma once

#include <libxml/tree.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

// Reads XML into libxml2's tree, and helps to walk, change and write that tree.
namespace onmt {

struct XmlTreeDeleter {
  void operator()(xmlDoc* tree) const { xmlFreeDoc(tree); }
};
using XmlTree = std::unique_ptr<xmlDoc, XmlTreeDeleter>;

// The tree has a root, and its entities are expanded. No other file is read, not even a DTD. Throws
// DataError, with the line and the cause, for a file that is malformed, is over the limits of
// document.h, or declares an external entity. `encoding` is for a file that declares none.
XmlTree read_xml(std::string_view bytes, std::string_view name, const std::string& encoding = "");

// In UTF-8.
std::string write_xml(const XmlTree& tree);

// The root element. Throws DataError unless its name is among `names`, which has spaces between.
xmlNode* expect_root(const XmlTree& tree, std::string_view names, std::string_view file_name);

// Conversions between libxml2's strings and ours. Null is empty.
std::string_view from_xml(const xmlChar* text);
const xmlChar* to_xml(const char* text);

// Without its prefix. Empty for null, and for a node that is not an element.
std::string_view element_name(const xmlNode* node);
bool is_text_node(const xmlNode* node);
std::size_t line_of(const xmlNode* node);
// The attribute of that name in any namespace, so "lang" finds xml:lang. Empty if there is none.
std::string attribute_of(const xmlNode* element, const char* name);
// All text within the node.
std::string text_within(const xmlNode* node);

// Of any kind. The list stays valid while the tree is changed.
std::vector<xmlNode*> children_of(const xmlNode* parent);
// Null if there is none, or if `parent` is null.
xmlNode* find_child(const xmlNode* parent, std::string_view name);
// The descendants whose name is among `names`, in order, without those inside another of them.
std::vector<xmlNode*> find_elements(const xmlNode* parent, std::string_view names);

void append_text_node(xmlNode* parent, const std::string& text);
// Appends a copy of a node of the same tree, with its attributes. Returns the node that now holds
// it.
xmlNode* append_copy(xmlNode* parent, xmlNode* node, bool with_children);
void remove_node(xmlNode* node);

}  // namespace onmt
