#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "onmt/documents/text/protection.h"

// Translations that people have made, for text that comes again.
namespace onmt {

// A match has the same text, apart from its outer spaces, with placeholders and tags in the same
// places. Names, addresses and tags need not be the same ones: the translation gets the new text's.
class TranslationMemory {
 public:
  // Returns false, and keeps nothing, unless the target has the source's placeholders and tags. A
  // later unit replaces an earlier one with the same source.
  bool add(const Inlines& source, const Inlines& target, SpanFinder& finder);

  // The target for a segment that is one text, if a unit has just that text.
  [[nodiscard]] std::optional<Inlines> find_verbatim(const Segment& segment,
                                                     const ProtectedSegment& parts) const;
  // Takes and gives some of a segment's inlines.
  [[nodiscard]] std::optional<Inlines> find(const Inlines& source,
                                            const ProtectedSegment& segment) const;

 private:
  bool add_inlines(const Inlines& source, const Inlines& target, SpanFinder& finder);

  // In a target, the id of an inline is the index of its like among the source's that are not text.
  std::unordered_map<std::string, Inlines> targets_;
  // Those units of plain text that have spans, whose targets a person may have rearranged.
  std::unordered_map<std::string, std::string> verbatim_;
};

}  // namespace onmt
