#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>

// Remembers how recent words were cut, since a few thousand words make up most of any text.

namespace onmt {

// A tokenizer owns one for each side, and one thread uses it. When it is full it is emptied.
class WordCache {
 public:
  static constexpr std::size_t kLongestWord = 64;
  static constexpr std::uint64_t kMaxBytes = 7 << 20;

  // Returns what `cut` returns for the word, as a view that is valid until the next call.
  template <class Cut>
  std::string_view find(std::string_view word, const Cut& cut) {
    if (word.size() > kLongestWord) return uncached_ = cut();
    if (const auto found = cuts_.find(word); found != cuts_.end()) return found->second;
    if (cuts_.size() == kMaxWords || text_bytes_ > kMaxTextBytes) {
      cuts_.erase(cuts_.begin(), cuts_.end());
      text_bytes_ = 0;
    }
    const std::string& pieces = cuts_.emplace(word, cut()).first->second;
    text_bytes_ += word.size() + pieces.size();
    return pieces;
  }

 private:
  static constexpr std::size_t kMaxWords = 57000;  // Just within a table of 4 MiB.
  static constexpr std::size_t kMaxTextBytes = 2 << 20;

  absl::flat_hash_map<std::string, std::string> cuts_;
  std::size_t text_bytes_ = 0;
  std::string uncached_;
};

}  // namespace onmt
