#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "transforms/text/terminology.h"

// The terms that a translation must use.
namespace onmt {

using TermPairs = std::vector<std::pair<std::string, std::string>>;

class Glossary {
 public:
  struct Match {
    std::size_t begin = 0;  // In bytes.
    std::size_t end = 0;
    std::span<const std::string> translations;  // Any will do. They live as long as the glossary.
    bool is_exact = false;                      // The text does not have it with another ending.
  };

  // Several pairs with the same source are alternatives.
  explicit Glossary(const TermPairs& pairs = {}) : Glossary(group(pairs)) {}

  // From left to right, without overlaps. Case counts only in a term such as IT, with several
  // capitals in a row, and in a name that is its own translation.
  [[nodiscard]] std::vector<Match> find(std::string_view text) const;

 private:
  struct Entries {
    TermPairs firsts;  // Each source once.
    std::vector<Tokens> translations;
  };

  static Entries group(const TermPairs& pairs);
  explicit Glossary(Entries entries) : entries_(std::move(entries)), index_(entries_.firsts) {}

  Entries entries_;
  TermIndex index_;
};

// How often the text has one of the terms, in any case and also within a longer word. With
// `may_inflect`, each word of more than five letters may lose its last two.
std::size_t count_terms(std::string_view text, std::span<const std::string> terms,
                        bool may_inflect);

// The terms, and those in lower case also as they would start a sentence.
Tokens with_capitalized(std::span<const std::string> terms);

}  // namespace onmt
