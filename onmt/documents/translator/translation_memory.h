#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "onmt/documents/text/protection.h"

// Translations that people have made, for text that comes again.
namespace onmt {

// A match has the same text, apart from its outer spaces, with placeholders and tags in the same
// places. Those need not be the same ones: the translation gets the new text's.
class TranslationMemory {
 public:
  // Returns false, and keeps nothing, unless the target has the source's placeholders and tags. A
  // later unit replaces an earlier one with the same source.
  bool add(const Inlines& source, const Inlines& target, SpanFinder& finder);

  // Takes and gives inlines as ProtectedSegment does.
  [[nodiscard]] std::optional<Inlines> find(const Inlines& source) const;

  [[nodiscard]] std::size_t size() const { return targets_.size(); }

 private:
  // In a target, the id of an inline is the index of its like among the source's that are not text.
  std::unordered_map<std::string, Inlines> targets_;
};

}  // namespace onmt
