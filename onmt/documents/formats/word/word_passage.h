#pragma once

#include <span>
#include <string>
#include <vector>

#include "onmt/documents/base/segment.h"
#include "onmt/documents/formats/xml/xml_tree.h"

namespace onmt {

// Siblings of a paragraph that are translated together: usually all its content. The format that
// most of the text has is plain, and each other one is a pair. It points into the tree.
class WordPassage {
 public:
  // A field that goes on in another paragraph, such as a table of contents, has parts that must
  // stay where they are; they lie between passages. Splits the paragraph's runs.
  static std::vector<WordPassage> of_paragraph(xmlNode* paragraph);

  [[nodiscard]] const Inlines& inlines() const { return inlines_; }

  // Rebuilds the passage from inlines of its own in a new order, with new text. Call it once.
  void write(Inlines target, const std::string& language);

 private:
  using Nodes = std::span<xmlNode* const>;

  struct Code {
    std::vector<xmlNode*> start;  // What is put in its place. A change of format has nothing.
    std::vector<xmlNode*> end;
    xmlNode* inner = nullptr;  // The element within `start` that holds a pair's content, if any.
    xmlNode* model = nullptr;  // A run with the format of a pair's text.
  };

  explicit WordPassage(Nodes nodes);

  // Returns a run with the plain format, or null if there is no text.
  xmlNode* read(Nodes nodes);
  void read_pair(Code code, Nodes content);
  void read_field(Nodes field);
  void read_other(xmlNode* node);
  void add(Inline::Kind kind, Code code, std::string seen = "");

  xmlNode* first_ = nullptr;
  xmlNode* model_ = nullptr;
  Inlines inlines_;
  std::vector<Code> codes_;
  std::vector<xmlNode*> replaced_;  // Runs of text, and notes on their spelling and layout.
};

}  // namespace onmt
