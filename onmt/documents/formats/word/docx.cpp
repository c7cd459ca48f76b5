#include "onmt/documents/formats/word/docx.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "data/base/errors.h"
#include "data/input/unpacker_process.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/word/package_frames.h"
#include "onmt/documents/formats/word/word_passage.h"
#include "onmt/documents/formats/word/word_runs.h"

namespace onmt {
namespace {

// The ends of the content types of members that have text, in the order of their segments. The
// first is that of the body, in documents and templates, with and without macros.
constexpr std::array<std::string_view, 6> kWordPartTypes{
    ".main+xml", ".header+xml", ".footer+xml", ".footnotes+xml", ".endnotes+xml", ".comments+xml"};

struct WordPart {
  std::string name;
  XmlTree tree;
  std::vector<std::pair<WordPassage, InlineSpan>> passages;  // With the part that is a segment.
};

// A text box has paragraphs within a paragraph.
// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is limited.
void collect_word_paragraphs(const xmlNode* parent, std::vector<xmlNode*>& paragraphs) {
  for (xmlNode* node : find_elements(parent, "p")) {
    if (word_name(node) == "p") paragraphs.push_back(node);
    collect_word_paragraphs(node, paragraphs);
  }
}

class Docx final : public Document {
 public:
  explicit Docx(const DocumentSource& source)
      : name_(source.name), language_(replace_all(source.target_language, "_", "-")) {
    append_frame(package_, source.bytes);
    const Tokens names = find_text_parts();
    const std::string contents = read_members(names);
    std::string_view frames = contents;
    for (const std::string& name : names) {
      parts_.push_back({.name = name, .tree = read_xml(take_frame(frames), name_ + "/" + name)});
      add_segments(parts_.back());
    }
  }

  std::string render() override {
    std::string changes;
    auto segment = segments.begin();
    for (WordPart& part : parts_) {
      bool has_changed = false;
      for (auto& [passage, core] : part.passages) {
        const auto target = changed_target(*segment++);
        if (target) passage.write(replace_part(passage.inlines(), core, *target), language_);
        has_changed |= target.has_value();
      }
      if (!has_changed) continue;
      append_frame(changes, part.name);
      append_frame(changes, write_xml(part.tree));
    }
    if (!changes.empty())
      return run_unpacker("unpack-package", {"replace"}, package_ + changes, name_);
    std::string_view frames = package_;
    return std::string(take_frame(frames));
  }

 private:
  [[nodiscard]] std::string read_members(const Tokens& names) const {
    std::string request = package_;
    for (const std::string& name : names) append_frame(request, name);
    return run_unpacker("unpack-package", {"read"}, request, name_);
  }

  [[nodiscard]] Tokens find_text_parts() const {
    const std::string list_name = "[Content_Types].xml";
    const std::string list = read_members({list_name});
    std::string_view frames = list;
    const XmlTree tree = read_xml(take_frame(frames), name_ + "/" + list_name);
    const std::vector<xmlNode*> entries =
        find_elements(xmlDocGetRootElement(tree.get()), "Override Default");
    Tokens names;
    std::set<std::string> seen;
    for (const std::string_view wanted : kWordPartTypes) {
      for (const xmlNode* entry : entries) {
        const std::string type = attribute_of(entry, "ContentType");
        if (type.find("word") == std::string::npos || !type.ends_with(wanted)) continue;
        // Microsoft's own library makes the body's type the default of all XML members.
        std::string name = element_name(entry) == "Default" ? "word/document.xml"
                                                            : attribute_of(entry, "PartName");
        name.erase(0, name.find_first_not_of('/'));
        if (seen.insert(ascii_lower_case(name)).second) names.push_back(std::move(name));
      }
      if (names.empty())
        throw DataError(fmt::format("{} is a package, but not a Word document", name_));
    }
    return names;
  }

  void add_segments(WordPart& part) {
    std::vector<xmlNode*> paragraphs;
    collect_word_paragraphs(xmlDocGetRootElement(part.tree.get()), paragraphs);
    for (std::size_t number = 1; number <= paragraphs.size(); ++number) {
      for (WordPassage& passage : WordPassage::of_paragraph(paragraphs[number - 1])) {
        const InlineSpan core = find_core(passage.inlines());
        segments.push_back({.source = trimmed_part(passage.inlines(), core),
                            .place = fmt::format("paragraph {} of {}", number, part.name)});
        part.passages.emplace_back(std::move(passage), core);
      }
    }
  }

  std::string name_;
  std::string language_;
  std::string package_;  // The file, as a frame.
  std::vector<WordPart> parts_;
};

}  // namespace

std::unique_ptr<Document> open_docx(const DocumentSource& source) {
  return std::make_unique<Docx>(source);
}

}  // namespace onmt
