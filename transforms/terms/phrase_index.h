#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Finds any of many phrases in a text, as whole words and whatever their case and spacing.
//
// Words are those that ICU finds, cut again at apostrophes; a punctuation mark is a word too. The
// ending rule stands in for a lemmatizer: a word of letters in a phrase also matches a word that
// lacks its last letter, or adds up to three letters, or both, if at least four letters stay.

namespace onmt {

struct Phrase {
  // Phrases that differ only in case or spacing share an id. Ids count from 0 in the order of
  // adding.
  std::uint32_t id = 0;
  std::uint64_t capitals = 0;  // A hash of where the words have capitals.
};

struct PhraseMatch {
  std::size_t begin = 0;  // In bytes.
  std::size_t end = 0;
  Phrase phrase;                      // With the capitals of the text.
  std::uint32_t changed_letters = 0;  // Those that the ending rule has removed or added.
};

// Once it is filled, threads may share it.
class PhraseIndex {
 public:
  // Returns nothing if the text has no word.
  std::optional<Phrase> add(std::string_view text);

  // Every match, also those that overlap: by their start, then longest first, then by the fewest
  // changed letters, then by id. The time grows with the text's length times the longest phrase's.
  [[nodiscard]] std::vector<PhraseMatch> find_all(std::string_view text) const;

  [[nodiscard]] std::uint64_t heap_bytes() const;

 private:
  using Id = std::uint32_t;
  // A word of the phrases or a node of their trie, and what it took to reach it from the text.
  struct Reached {
    Id id = 0;
    std::uint32_t changed_letters = 0;
  };

  [[nodiscard]] std::vector<Reached> words_like(const std::string& folded) const;
  [[nodiscard]] std::vector<Reached> follow(const std::vector<Reached>& nodes,
                                            const std::vector<Reached>& words) const;

  absl::flat_hash_map<std::string, Id> words_;
  absl::flat_hash_map<std::string, std::vector<Id>> words_by_stem_;  // All but the last letter.
  absl::flat_hash_map<std::pair<Id, Id>, Id> children_;  // By node and word. The root is 0.
  absl::flat_hash_map<Id, Id> phrases_;                  // By the node at which they end.
};

// The number of words, as this file defines them.
std::size_t count_phrase_words(std::string_view text);

// The memory of an absl hash table's slots, and that of a string beyond its own object.
template <class Table>
std::uint64_t table_bytes(const Table& table) {
  return table.capacity() * (sizeof(typename Table::value_type) + 1);
}
std::uint64_t string_heap_bytes(const std::string& text);

}  // namespace onmt
