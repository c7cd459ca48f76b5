#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/file.h"
#include "data/vocabulary.h"

namespace onmt {

struct VocabularyEntry {
  std::string token;
  std::optional<std::uint64_t> count;  // Absent in a file of bare tokens.
};

// One entry per line: a token, or a token and its count. Throws DataError with file and line for
// anything else, for a repeated token, and for a file with no ordinary token.
std::vector<VocabularyEntry> read_vocabulary_file(const Path& path);

void write_vocabulary_file(const Path& path, const std::vector<VocabularyEntry>& entries);

struct VocabularyLimits {
  std::size_t max_size = 0;  // Specials included, fillers not; 0 is no limit.
  std::uint64_t min_frequency = 0;
  std::size_t size_multiple = 1;
};

struct BuiltVocabulary {
  Vocabulary vocabulary;
  std::size_t entries_left_out = 0;
};

// Ids go to the specials that `entries` does not list, to `reserved`, to the entries within the
// limits, and to fillers up to the size multiple, in that order.
BuiltVocabulary build_vocabulary(const std::vector<VocabularyEntry>& entries,
                                 const Tokens& reserved, const VocabularyLimits& limits);

}  // namespace onmt
