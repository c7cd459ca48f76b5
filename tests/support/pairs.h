#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "data/input/corpus_format.h"
#include "data/storage/stored_corpus.h"

namespace onmt::test {

// A TextPair that owns its text.
struct Pair {
  std::uint64_t line = 0;
  std::string source;
  std::string target;

  static Pair of(const TextPair& pair) {
    return {pair.line, std::string(pair.source), std::string(pair.target)};
  }
  bool operator==(const Pair&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Pair& pair) {
    return out << pair.line << ": " << pair.source << " | " << pair.target;
  }
};

inline std::vector<Pair> pairs_of(const StoredCorpus& corpus) {
  std::vector<Pair> pairs;
  for (std::size_t block = 0; block < corpus.blocks(); ++block) {
    for (const TextPair& pair : corpus.read_block(block)) pairs.push_back(Pair::of(pair));
  }
  return pairs;
}

struct ReadResult {
  Tokens pairs;  // Each as "source|target".
  std::vector<std::uint64_t> lines;
  ReadTotals totals;
  std::string findings;
};

inline ReadResult read_all(const CorpusInput& input) {
  const auto reader = open_pairs(input);
  ReadResult result;
  for (TextPair pair; reader->next(pair);) {
    result.pairs.push_back(std::string(pair.source) + '|' + std::string(pair.target));
    result.lines.push_back(pair.line);
  }
  result.totals = reader->totals();
  result.findings = reader->findings();
  return result;
}

}  // namespace onmt::test
