#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/file.h"
#include "data/base/sides.h"
#include "transforms/terms/phrase_index.h"

// The dictionaries of terminology and inlinetags: files with a term, a tab and its translation on
// each line.

namespace onmt {

// An entry whose term is in a pair's source, and whose translation is in the target.
struct SharedTerm {
  BothSides<PhraseMatch> places;
  std::string_view translation;  // As the dictionary spells it, and valid as long as that is.
};

// It never changes, so the pipelines of all threads and corpora share one.
class TermDictionary {
 public:
  static constexpr std::size_t kMaxTermBytes = 1024;

  // Throws DataError, with the line, for a malformed entry, and if there is no entry.
  explicit TermDictionary(const Path& path);

  // In the order of the source, preferring longer terms and then earlier entries. No two overlap on
  // either side.
  [[nodiscard]] std::vector<SharedTerm> find(const BothSides<std::string>& texts,
                                             bool allows_endings) const;

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::uint64_t heap_bytes() const;

 private:
  struct Entry {
    BothSides<std::uint32_t> phrases;
    std::string translation;

    [[nodiscard]] std::uint32_t source() const { return phrases.source; }
  };

  // Returns what is wrong with the line, or "".
  std::string add_line(std::string_view line);

  BothSides<PhraseIndex> indexes_;
  std::vector<Entry> entries_;  // By source phrase, then in the order of the file.
};

}  // namespace onmt
