#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "transforms/base/mark_finder.h"
#include "transforms/base/transform.h"
#include "transforms/terms/dictionary.h"

// What terminology and inlinetags have in common: each finds its dictionary's entries in a pair,
// and rewrites the text at those places.

namespace onmt {

inline constexpr std::string_view kFuzzyDelimiter = "｟fuzzy｠";
inline constexpr std::string_view kDelimiterHelp =
    "What follows this token in a source is left as it is.";

class TermFinder {
 public:
  // `dictionary_key` is the transform's own. Throws UsageError if the context has vocabularies, and
  // one of them lacks a mark.
  TermFinder(const TransformContext& context, std::string_view dictionary_key,
             std::string delimiter);

  // As TermDictionary::find. It passes over marks, placeholders, terms that have their translation
  // beside them already, and all that follows the delimiter in the source.
  [[nodiscard]] std::vector<SharedTerm> find(BothSides<std::string> texts,
                                             bool allows_endings) const;

  [[nodiscard]] std::string_view before_delimiter(std::string_view source) const {
    return delimiter_.empty() ? source : source.substr(0, source.find(delimiter_));
  }

 private:
  std::shared_ptr<const TermDictionary> dictionary_;
  std::string delimiter_;
  Tokens term_marks_;
  MarkFinder marks_;
};

struct Replacement {
  std::size_t begin = 0;  // In bytes.
  std::size_t end = 0;
  std::string text;
};

// The tokens of the text after the replacements, which may come in any order but do not overlap. No
// token reaches across an end of one.
Tokens tokens_with(std::string_view text, std::vector<Replacement> replacements);

}  // namespace onmt
