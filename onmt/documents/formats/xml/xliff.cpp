#include "onmt/documents/formats/xml/xliff.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "data/base/errors.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/common/source_text.h"
#include "onmt/documents/formats/common/target_language.h"
#include "onmt/documents/formats/xml/xliff_content.h"

namespace onmt {
namespace {

// The nearest ancestor that has the attribute decides.
bool is_translatable_in_xliff(const xmlNode* node) {
  for (; node != nullptr; node = node->parent) {
    if (const std::string value = attribute_of(node, "translate"); !value.empty())
      return value != "no";
  }
  return true;
}

// Tools fill a target with a copy of its source, and then say that it is still to be translated.
bool has_xliff_translation(const xmlNode* unit) {
  xmlNode* target = find_child(unit, "target");
  if (target == nullptr) return false;
  const std::string text = text_within(target);
  if (!has_visible_text(text) && xmlFirstElementChild(target) == nullptr) return false;
  if (is_among("new needs-translation", attribute_of(target, "state"))) return false;
  return attribute_of(unit, "state") != "initial" ||
         text != text_within(find_child(unit, "source"));
}

// Puts an empty target after `source`, indented like it, or empties the one that is there.
xmlNode* make_xliff_target(xmlNode* source) {
  if (xmlNode* target = find_child(source->parent, "target")) {
    for (xmlNode* child : children_of(target)) remove_node(child);
    return target;
  }
  xmlNode* target = xmlAddNextSibling(
      source, xmlNewDocNode(source->doc, source->parent->ns, to_xml("target"), nullptr));
  if (is_text_node(source->prev) && !has_visible_text(from_xml(source->prev->content)))
    xmlAddPrevSibling(target, xmlNewDocText(source->doc, source->prev->content));
  if (attribute_of(source, "space") == "preserve") xmlNodeSetSpacePreserve(target, 1);
  return target;
}

// A <trans-unit> of XLIFF 1 or a <segment> of XLIFF 2.
struct XliffTask {
  xmlNode* source = nullptr;  // <source>, or a <seg-source> whose <mrk> children are its segments.
  std::vector<xmlNode*> parts;  // The source or those children, if they have text.
  std::size_t first_segment = 0;
};

class Xliff final : public Document {
 public:
  explicit Xliff(const DocumentSource& source)
      : tree_(read_xml(source.bytes, source.name, source.encoding)) {
    xmlNode* root = expect_root(tree_, "xliff", source.name);
    const std::string version = attribute_of(root, "version");
    is_version_2_ = version.starts_with("2.");
    if (!is_version_2_ && !version.starts_with("1."))
      refuse_document(source.name, line_of(root), "<xliff> needs a version, such as 1.2 or 2.0");
    for (xmlNode* scope : is_version_2_ ? std::vector{root} : find_elements(root, "file"))
      read_units(scope, source);
  }

  std::string render() override {
    for (const XliffTask& task : tasks_) write_target(task);
    return write_xml(tree_);
  }

 private:
  // `scope` is the element that declares the languages.
  void read_units(xmlNode* scope, const DocumentSource& source) {
    std::vector<xmlNode*> units = find_elements(scope, is_version_2_ ? "segment" : "trans-unit");
    std::erase_if(units, std::not_fn(is_translatable_in_xliff));
    const char* attribute = is_version_2_ ? "trgLang" : "target-language";
    const std::string language = choose_target_language(
        source, attribute_of(scope, attribute), std::ranges::any_of(units, has_xliff_translation));
    if (language.empty() && is_version_2_)
      throw UsageError(
          fmt::format("{} has no trgLang, which its targets need; set tgt_lang", source.name));
    if (!language.empty()) xmlSetProp(scope, to_xml(attribute), to_xml(language.c_str()));

    for (const xmlNode* unit : units) {
      if (find_child(unit, "source") == nullptr)
        refuse_document(source.name, line_of(unit),
                        fmt::format("<{}> has no <source>", element_name(unit)));
      if (!source.retranslates && has_xliff_translation(unit)) {
        ++kept_translations;
      } else {
        add_task(unit);
      }
    }
  }

  void add_task(const xmlNode* unit) {
    xmlNode* segmented = find_child(unit, "seg-source");
    XliffTask task{.source = segmented == nullptr ? find_child(unit, "source") : segmented,
                   .first_segment = segments.size()};
    std::vector<xmlNode*> parts = children_of(task.source);
    const auto is_segment = [](const xmlNode* node) {
      return attribute_of(node, "mtype") == "seg";
    };
    const bool has_other_text = std::ranges::any_of(parts, [&](const xmlNode* node) {
      return !is_segment(node) && has_visible_text(text_within(node));
    });
    std::erase_if(parts, std::not_fn(is_segment));
    if (parts.empty() || has_other_text) parts = {task.source};
    for (xmlNode* part : parts) {
      Inlines inlines = XliffContent(part).inlines();
      if (!has_visible_text(inlines)) continue;
      const bool is_message = inlines.size() == 1;
      segments.push_back({.source = std::move(inlines),
                          .place = fmt::format("line {}", line_of(part)),
                          .is_message = is_message});
      task.parts.emplace_back(part);
    }
    if (!task.parts.empty()) tasks_.push_back(std::move(task));
  }

  // A unit gets a target only if all its segments have one.
  void write_target(const XliffTask& task) {
    std::vector<std::pair<XliffContent, Inlines>> parts;
    for (std::size_t at = 0; at < task.parts.size(); ++at) {
      Segment& segment = segments[task.first_segment + at];
      XliffContent content(task.parts[at]);
      auto target = usable_target(segment);
      if (target && !content.allows(*target)) segment.is_target_rejected = true;
      if (target && !segment.is_target_rejected)
        parts.emplace_back(std::move(content), std::move(*target));
    }
    if (parts.size() < task.parts.size()) return;

    xmlNode* target = make_xliff_target(task.source);
    mark_as_machine_output(target);
    if (task.parts[0] == task.source) {
      parts[0].first.write(parts[0].second, target);
      return;
    }
    std::size_t next = 0;
    for (xmlNode* node : children_of(task.source)) {
      const bool is_part = next < parts.size() && node == task.parts[next];
      xmlNode* copy = append_copy(target, node, !is_part);
      if (!is_part) continue;
      parts[next].first.write(parts[next].second, copy);
      ++next;
    }
  }

  void mark_as_machine_output(xmlNode* target) const {
    if (is_version_2_) {
      xmlSetProp(target->parent, to_xml("state"), to_xml("translated"));
      xmlSetProp(target->parent, to_xml("subState"), to_xml("onmt:needs-review"));
    } else {
      xmlSetProp(target, to_xml("state"), to_xml("needs-review-translation"));
      xmlSetProp(target, to_xml("state-qualifier"), to_xml("mt-suggestion"));
      xmlUnsetProp(target->parent, to_xml("approved"));
    }
  }

  XmlTree tree_;
  bool is_version_2_ = false;
  std::vector<XliffTask> tasks_;
};

}  // namespace

std::unique_ptr<Document> open_xliff(const DocumentSource& source) {
  return std::make_unique<Xliff>(source);
}

}  // namespace onmt
