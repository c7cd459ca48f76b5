#include "onmt/documents/formats/word/word_runs.h"

#include <fmt/format.h>

#include <algorithm>

#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

constexpr std::string_view kWordNamespaces =
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main "
    "http://purl.oclc.org/ooxml/wordprocessingml/main";

// With the format of `model`.
xmlNode* append_empty_run(xmlNode* parent, xmlNode* model) {
  xmlNode* run = append_copy(parent, model, false);
  if (xmlNode* format = find_child(model, "rPr")) append_copy(run, format, true);
  return run;
}

// NOLINTBEGIN(misc-no-recursion): the tree's depth is limited.
void describe_run_properties(const xmlNode* parent, std::string& format) {
  for (const xmlNode* node : children_of(parent)) {
    if (element_name(node).empty() || is_among("lang noProof", element_name(node))) continue;
    std::string attributes;
    for (const xmlAttr* attribute = node->properties; attribute != nullptr;
         attribute = attribute->next) {
      const std::string name(from_xml(attribute->name));
      if (name != "hint")
        attributes += fmt::format(" {}={}", name, attribute_of(node, name.c_str()));
    }
    if (attributes.empty() && element_name(node) == "rFonts") continue;
    format += fmt::format("({}{}", element_name(node), attributes);
    describe_run_properties(node, format);
    format += ')';
  }
}

// With the attributes, but without the children.
std::size_t xml_node_bytes(const xmlNode* node) {
  std::size_t bytes =
      sizeof(xmlNode) + from_xml(node->name).size() + from_xml(node->content).size();
  for (const xmlAttr* attribute = node->properties; attribute != nullptr;
       attribute = attribute->next)
    bytes += sizeof(xmlAttr) + from_xml(attribute->name).size() +
             (attribute->children == nullptr ? 0 : xml_node_bytes(attribute->children));
  return bytes;
}

std::size_t xml_tree_bytes(const xmlNode* node) {
  std::size_t bytes = xml_node_bytes(node);
  for (const xmlNode* child : children_of(node)) bytes += xml_tree_bytes(child);
  return bytes;
}
// NOLINTEND(misc-no-recursion)

// The schema fixes the order of a run's properties.
void set_run_language(xmlNode* run, const std::string& language) {
  xmlNode* format = find_child(run, "rPr");
  if (format == nullptr) format = xmlNewChild(run, run->ns, to_xml("rPr"), nullptr);
  xmlNode* element = find_child(format, "lang");
  if (element == nullptr) {
    const std::vector<xmlNode*> properties = children_of(format);
    const auto later = std::ranges::find_if(properties, [](const xmlNode* node) {
      return !element_name(node).empty() &&
             (word_name(node).empty() ||
              is_among("eastAsianLayout specVanish oMath rPrChange", word_name(node)));
    });
    element = xmlNewChild(format, run->ns, to_xml("lang"), nullptr);
    if (later != properties.end()) xmlAddPrevSibling(*later, element);
  }
  // Word keeps a language for each of three groups of scripts.
  const std::string base = language.substr(0, language.find('-'));
  const char* group = is_among("ja ko zh", base) ? "eastAsia" : "val";
  if (is_among("ar bn fa he hi ta th ur", base)) group = "bidi";
  xmlSetNsProp(element, run->ns, to_xml(group), to_xml(language.c_str()));
}

}  // namespace

std::string_view word_name(const xmlNode* node) {
  const std::string_view name = element_name(node);
  return !name.empty() && node->ns != nullptr && is_among(kWordNamespaces, from_xml(node->ns->href))
             ? name
             : "";
}

std::vector<xmlNode*> split_run(xmlNode* run) {
  std::vector<xmlNode*> runs{run};
  const xmlNode* first = run_content(run);
  for (xmlNode* node : children_of(run)) {
    if (node == first || element_name(node).empty() || word_name(node) == "rPr") continue;
    xmlNode* next = append_empty_run(run->parent, run);
    xmlUnlinkNode(node);
    xmlAddChild(next, node);
    // The node may use a prefix that its old run declares.
    xmlDOMWrapReconcileNamespaces(nullptr, next, 0);
    runs.push_back(xmlAddNextSibling(runs.back(), next));
  }
  return runs;
}

std::size_t most_copied_format_bytes(const xmlNode* paragraph) {
  std::size_t pieces = 0;
  std::size_t largest = 0;
  for (xmlNode* run : find_elements(paragraph, "r")) {
    const xmlNode* format = find_child(run, "rPr");
    pieces += xmlChildElementCount(run) - (format == nullptr ? 0 : 1);
    largest =
        std::max(largest, xml_node_bytes(run) + (format == nullptr ? 0 : xml_tree_bytes(format)));
  }
  return pieces * largest;
}

xmlNode* run_content(const xmlNode* run) {
  xmlNode* node = word_name(run) == "r" ? run->children : nullptr;
  while (node != nullptr && (element_name(node).empty() || word_name(node) == "rPr"))
    node = node->next;
  return node;
}

std::string run_format(const xmlNode* run) {
  std::string format;
  if (const xmlNode* properties = find_child(run, "rPr"))
    describe_run_properties(properties, format);
  return format;
}

xmlNode* make_run(xmlNode* model, const std::string& text, const std::string& language) {
  xmlNode* run = append_empty_run(model->parent, model);
  if (!language.empty()) set_run_language(run, language);
  xmlNodeSetSpacePreserve(xmlNewTextChild(run, run->ns, to_xml("t"), to_xml(text.c_str())), 1);
  xmlUnlinkNode(run);
  return run;
}

}  // namespace onmt
