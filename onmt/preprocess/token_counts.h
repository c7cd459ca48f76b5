#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/vocabulary_file.h"

namespace onmt {

class TokenCounts {
 public:
  // Adds `occurrences` for each token. With 0, tokens are only listed.
  void add(const Tokens& tokens, std::uint64_t occurrences = 1) {
    for (const std::string& token : tokens) {
      const auto [found, is_new] = counts_.try_emplace(token, Count{.order = counts_.size()});
      found->second.occurrences += occurrences;
    }
  }

  // By falling count, then by first appearance, without the special tokens.
  [[nodiscard]] std::vector<VocabularyEntry> ranked() const;

 private:
  struct Count {
    std::size_t order = 0;
    std::uint64_t occurrences = 0;
  };

  std::unordered_map<std::string, Count> counts_;
};

}  // namespace onmt
