#pragma once

#include <vector>

#include "onmt/documents/base/segment.h"
#include "onmt/documents/formats/xml/xml_tree.h"

namespace onmt {

// The mixed content of a source in XLIFF 1.2 or 2. It points into the tree, which must outlive it.
class XliffContent {
 public:
  explicit XliffContent(const xmlNode* source);

  // Ids are this object's own.
  [[nodiscard]] const Inlines& inlines() const { return inlines_; }

  // False if the target reorders codes that overlap, or that say that they must not be reordered.
  [[nodiscard]] bool allows(const Inlines& target) const;

  // Appends the text, and copies of the source's inline elements.
  void write(const Inlines& target, xmlNode* parent) const;

 private:
  // A pair is one element around its content, or an element at each end. Anything else is the
  // siblings from `first` to `last`, with all that is in them.
  struct Code {
    xmlNode* first = nullptr;
    xmlNode* last = nullptr;
  };

  void read(const xmlNode* parent);
  std::size_t add(Inline::Kind kind, xmlNode* first, xmlNode* last);

  Inlines inlines_;
  std::vector<Code> codes_;
  bool keeps_spaces_ = false;
  bool has_fixed_order_ = false;
};

}  // namespace onmt
