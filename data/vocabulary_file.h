#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/base/file.h"
#include "data/vocabulary.h"

// Reads and writes vocabulary files, and builds a Vocabulary from one under the recipe's limits.
namespace onmt {

struct VocabularyEntry {
  std::string token;
  std::optional<std::uint64_t> count;  // Absent in a file of bare tokens or of scores.
};

struct VocabularyLimits {
  std::size_t max_size = 0;  // Specials included, fillers not; 0 is no limit.
  std::uint64_t min_frequency = 0;
  std::size_t size_multiple = 1;
  bool size_is_default = false;  // The default size does not limit a SentencePiece model's pieces.
};

struct VocabularyList {
  std::vector<VocabularyEntry> entries;
  std::uint64_t entries_passed_over = 0;  // Beyond the limits, and not kept in memory.
  bool is_of_sentencepiece = false;
};

// One entry per line: a token, a token and its count, or a piece and its score as in
// SentencePiece's .vocab. Throws DataError with file and line for anything else, for a repeated
// token, and for a file with no ordinary token.
VocabularyList read_vocabulary_file(const Path& path, const VocabularyLimits& limits = {});

void write_vocabulary_file(const Path& path, const std::vector<VocabularyEntry>& entries);

struct SpecialTokens {
  Tokens order{kSpecialTokens.begin(), kSpecialTokens.end()};  // Only their order can vary.
  std::string start = "<s>";  // The decoder's first input: one of them, or any other token.
};

struct BuiltVocabulary {
  Vocabulary vocabulary;
  std::size_t entries_taken = 0;  // Without the specials.
  std::uint64_t entries_left_out = 0;
};

// Ids go to the specials that the list lacks, to `reserved`, to the entries within the limits, and
// to fillers up to the size multiple, in that order. A start token that is none of these comes
// after `reserved`.
BuiltVocabulary build_vocabulary(const VocabularyList& list, const Tokens& reserved,
                                 const VocabularyLimits& limits,
                                 const SpecialTokens& specials = {});

}  // namespace onmt
