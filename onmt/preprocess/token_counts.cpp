#include "onmt/preprocess/token_counts.h"

#include <algorithm>
#include <functional>

namespace onmt {

std::vector<VocabularyEntry> TokenCounts::ranked() const {
  std::vector<VocabularyEntry> entries(counts_.size());
  for (const auto& [token, count] : counts_) {
    entries[count.order] = {.token = token, .count = count.occurrences};
  }
  std::erase_if(entries,
                [](const VocabularyEntry& entry) { return is_special_token(entry.token); });
  std::ranges::stable_sort(entries, std::greater(), &VocabularyEntry::count);
  return entries;
}

}  // namespace onmt
