#include "onmt/documents/formats/xml/xml_tree.h"

#include <fmt/format.h>
#include <libxml/SAX2.h>
#include <libxml/parser.h>

#include <algorithm>
#include <new>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/common/source_text.h"

namespace onmt {
namespace {

// The first fault of a file. No exception may pass through the library, so its callbacks note it.
struct XmlFault {
  int line = 1;
  std::string cause;
  bool is_out_of_memory = false;
};

void note_xml_error(void* context, const xmlError* error) {
  auto& fault = *static_cast<XmlFault*>(context);
  fault.is_out_of_memory = fault.is_out_of_memory || error->code == XML_ERR_NO_MEMORY;
  if (fault.is_out_of_memory) return;
  // An entity of a DTD that was not read is only a warning, but its text would be lost.
  if (error->level < XML_ERR_ERROR && error->code != XML_WAR_UNDECLARED_ENTITY) return;
  if (!fault.cause.empty()) return;
  std::string message = repair_utf8(trim_blanks(error->message == nullptr ? "" : error->message));
  flatten_line(message);
  fault.line = error->line;
  if (message.starts_with("Excessive depth")) {
    fault.cause = explain_excess_depth();
  } else if (error->code == XML_ERR_RESOURCE_LIMIT) {
    // The rest of the message names an option of the library.
    fault.cause = "over a limit of the XML reader: " + message.substr(0, message.find(','));
  } else {
    fault.cause = "not well-formed XML: " + message;
  }
}

void declare_internal_entity(void* context, const xmlChar* name, int type, const xmlChar* public_id,
                             const xmlChar* system_id, xmlChar* content) {
  if (system_id == nullptr) {
    xmlSAX2EntityDecl(context, name, type, public_id, system_id, content);
    return;
  }
  auto* parser = static_cast<xmlParserCtxt*>(context);
  *static_cast<XmlFault*>(xmlCtxtGetPrivate(parser)) = {
      .line = xmlSAX2GetLineNumber(parser),
      .cause = fmt::format("the entity '{}' is external, and those are never read; put its text "
                           "into the file",
                           from_xml(name))};
  xmlStopParser(parser);
}

std::string take_xml_string(xmlChar* owned) {
  std::string text(from_xml(owned));
  xmlFree(owned);
  return text;
}

// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is limited.
void collect_elements(const xmlNode* parent, std::string_view names, std::vector<xmlNode*>& found) {
  for (xmlNode* child = parent->children; child != nullptr; child = child->next) {
    if (child->type != XML_ELEMENT_NODE) continue;
    if (is_among(names, element_name(child))) {
      found.emplace_back(child);
    } else {
      collect_elements(child, names, found);
    }
  }
}

}  // namespace

XmlTree read_xml(std::string_view bytes, std::string_view name, const std::string& encoding) {
  static_assert(kMostDocumentDepth == 256, "libxml2 enforces this limit, which is its own");
  check_document_size(bytes.size(), name);
  const std::string text = decode_document(bytes, name, encoding);
  const std::unique_ptr<xmlParserCtxt, decltype(&xmlFreeParserCtxt)> parser(xmlNewParserCtxt(),
                                                                            xmlFreeParserCtxt);
  if (!parser) throw std::bad_alloc();
  XmlFault fault;
  xmlCtxtSetPrivate(parser.get(), &fault);
  xmlCtxtSetErrorHandler(parser.get(), note_xml_error, &fault);
  xmlCtxtGetSaxHandler(parser.get())->entityDecl = declare_internal_entity;
  XmlTree tree(xmlCtxtReadMemory(parser.get(), text.data(), static_cast<int>(text.size()), nullptr,
                                 "UTF-8",
                                 XML_PARSE_NOENT | XML_PARSE_NO_XXE | XML_PARSE_NONET |
                                     XML_PARSE_IGNORE_ENC | XML_PARSE_BIG_LINES));
  if (fault.is_out_of_memory) throw std::bad_alloc();
  if (tree && fault.cause.empty()) return tree;
  refuse_document(name, static_cast<std::size_t>(std::max(fault.line, 1)),
                  fault.cause.empty() ? "not well-formed XML" : fault.cause);
}

std::string write_xml(const XmlTree& tree) {
  xmlChar* bytes = nullptr;
  int size = 0;
  xmlDocDumpMemoryEnc(tree.get(), &bytes, &size, "UTF-8");
  if (bytes == nullptr) throw std::bad_alloc();
  return take_xml_string(bytes);
}

xmlNode* expect_root(const XmlTree& tree, std::string_view names, std::string_view file_name) {
  xmlNode* root = xmlDocGetRootElement(tree.get());
  if (is_among(names, element_name(root))) return root;
  refuse_document(file_name, line_of(root),
                  fmt::format("the root element is <{}>, but must be <{}>", element_name(root),
                              replace_all(names, " ", "> or <")));
}

std::string_view from_xml(const xmlChar* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

const xmlChar* to_xml(const char* text) {
  return reinterpret_cast<const xmlChar*>(text);
}

std::string_view element_name(const xmlNode* node) {
  return node != nullptr && node->type == XML_ELEMENT_NODE ? from_xml(node->name) : "";
}

bool is_text_node(const xmlNode* node) {
  return node != nullptr && (node->type == XML_TEXT_NODE || node->type == XML_CDATA_SECTION_NODE);
}

std::size_t line_of(const xmlNode* node) {
  return static_cast<std::size_t>(std::max(xmlGetLineNo(node), 1L));
}

std::string attribute_of(const xmlNode* element, const char* name) {
  return take_xml_string(xmlGetProp(element, to_xml(name)));
}

std::string text_within(const xmlNode* node) {
  return take_xml_string(xmlNodeGetContent(node));
}

std::vector<xmlNode*> children_of(const xmlNode* parent) {
  std::vector<xmlNode*> children;
  for (xmlNode* child = parent->children; child != nullptr; child = child->next)
    children.emplace_back(child);
  return children;
}

xmlNode* find_child(const xmlNode* parent, std::string_view name) {
  xmlNode* child = parent == nullptr ? nullptr : parent->children;
  while (child != nullptr && element_name(child) != name) child = child->next;
  return child;
}

std::vector<xmlNode*> find_elements(const xmlNode* parent, std::string_view names) {
  std::vector<xmlNode*> found;
  collect_elements(parent, names, found);
  return found;
}

void append_text_node(xmlNode* parent, const std::string& text) {
  xmlAddChild(parent, xmlNewDocText(parent->doc, to_xml(text.c_str())));
}

xmlNode* append_copy(xmlNode* parent, xmlNode* node, bool with_children) {
  xmlNode* copy = xmlAddChild(parent, xmlDocCopyNode(node, parent->doc, with_children ? 1 : 2));
  if (copy == nullptr) throw std::bad_alloc();
  // A copy declares its namespaces again, although they are in scope.
  constexpr int kRemoveRedundantNamespaces = 1;
  if (copy->type == XML_ELEMENT_NODE)
    xmlDOMWrapReconcileNamespaces(nullptr, copy, kRemoveRedundantNamespaces);
  return copy;
}

void remove_node(xmlNode* node) {
  xmlUnlinkNode(node);
  xmlFreeNode(node);
}

}  // namespace onmt
