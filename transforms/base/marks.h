#pragma once

#include <string_view>

#include "data/base/text.h"

// The tokens that terminology and inlinetags put into the text. Those transforms act only in
// training, but their marks stay with the model, because a text to be translated may hold them.

namespace onmt {

// OpenNMT's brackets around a token that no tokenizer cuts.
inline constexpr std::string_view kPlaceholderStart = "\uFF5F";
inline constexpr std::string_view kPlaceholderEnd = "\uFF60";

struct Marks {
  // Empty, or the three before a source term, before its translation and after that.
  Tokens terms;
  // The start, the end and the isolated tag of number 1, then those of number 2, and so on.
  Tokens tags;
  // OpenNMT-py has trained the model. It lets a tokenizer cut the marks like any other text, and
  // writes the translation of a term in lower case.
  bool follows_opennmt_py = false;

  [[nodiscard]] bool empty() const { return terms.empty() && tags.empty(); }
  [[nodiscard]] Tokens all() const;
  // Takes the other's marks of each kind of which it has none.
  void complete_from(const Marks& other);
  // Throws UsageError unless each mark is one ordinary token, and unlike the others.
  void check() const;

  bool operator==(const Marks&) const = default;
};

}  // namespace onmt
