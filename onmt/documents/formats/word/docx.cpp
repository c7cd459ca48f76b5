#include "onmt/documents/formats/word/docx.h"

#include <fmt/format.h>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/word/word_package.h"
#include "onmt/documents/formats/word/word_passage.h"
#include "onmt/documents/formats/word/word_runs.h"

namespace onmt {
namespace {

// Each piece of a paragraph may get a copy of its largest format.
constexpr std::size_t kCopiedFormatBytesPerByte = 100;
constexpr std::size_t kSpareFormatBytes = 8 << 20;

struct WordPart {
  std::string name;
  XmlTree tree;
  std::vector<std::pair<WordPassage, InlineSpan>> passages;  // With the part that is a segment.
};

// A text box has paragraphs within a paragraph.
// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is limited.
void collect_word_paragraphs(const xmlNode* parent, std::vector<xmlNode*>& paragraphs) {
  for (xmlNode* node : find_elements(parent, "p")) {
    if (word_name(node) == "p") paragraphs.emplace_back(node);
    collect_word_paragraphs(node, paragraphs);
  }
}

class Docx final : public Document {
 public:
  explicit Docx(const DocumentSource& source)
      : package_(source), language_(replace_all(source.target_language, "_", "-")) {
    for (const auto& [name, xml] : package_.read_text_members()) {
      const std::string path = source.name + "/" + name;
      parts_.push_back({.name = name, .tree = read_xml(xml, path)});
      add_segments(parts_.back(), path,
                   kSpareFormatBytes + (kCopiedFormatBytesPerByte * xml.size()));
    }
  }

  std::string render() override {
    std::vector<WordMember> changes;
    auto segment = segments.begin();
    for (WordPart& part : parts_) {
      bool has_changed = false;
      for (auto& [passage, core] : part.passages) {
        const auto target = changed_target(*segment++);
        if (target) passage.write(replace_part(passage.inlines(), core, *target), language_);
        has_changed |= target.has_value();
      }
      if (has_changed) changes.push_back({.name = part.name, .xml = write_xml(part.tree)});
    }
    return package_.replace(changes);
  }

 private:
  void add_segments(WordPart& part, const std::string& path, std::size_t room_for_formats) {
    std::vector<xmlNode*> paragraphs;
    collect_word_paragraphs(xmlDocGetRootElement(part.tree.get()), paragraphs);
    for (std::size_t number = 1; number <= paragraphs.size(); ++number) {
      const std::size_t copied = most_copied_format_bytes(paragraphs[number - 1]);
      if (copied > room_for_formats)
        refuse_document(path, line_of(paragraphs[number - 1]),
                        "the formats of the runs are too large to be copied");
      room_for_formats -= copied;
      for (WordPassage& passage : WordPassage::of_paragraph(paragraphs[number - 1])) {
        const InlineSpan core = find_core(passage.inlines());
        segments.push_back({.source = trimmed_part(passage.inlines(), core),
                            .place = fmt::format("paragraph {} of {}", number, part.name)});
        part.passages.emplace_back(std::move(passage), core);
      }
    }
  }

  WordPackage package_;
  std::string language_;
  std::vector<WordPart> parts_;
};

}  // namespace

std::unique_ptr<Document> open_docx(const DocumentSource& source) {
  return std::make_unique<Docx>(source);
}

}  // namespace onmt
