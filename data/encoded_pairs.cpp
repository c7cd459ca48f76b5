#include "data/encoded_pairs.h"

#include <utility>

namespace onmt {

void EncodedPairs::add(const EncodedPair& pair) {
  constexpr std::size_t kChunkIds = 1 << 15;
  if (chunks_.empty() || chunks_.back().size() >= kChunkIds) {
    if (!chunks_.empty()) chunks_.back().shrink_to_fit();
    chunks_.emplace_back();
  }
  std::vector<TokenId>& ids = chunks_.back();
  entries_.push_back({.line = pair.line,
                      .chunk = static_cast<std::uint32_t>(chunks_.size() - 1),
                      .offset = static_cast<std::uint32_t>(ids.size()),
                      .source_size = static_cast<std::uint32_t>(pair.source.size()),
                      .target_size = static_cast<std::uint32_t>(pair.target.size()),
                      .corpus = pair.corpus});
  ids.insert(ids.end(), pair.source.begin(), pair.source.end());
  ids.insert(ids.end(), pair.target.begin(), pair.target.end());
  source_tokens_ += pair.source.size();
  target_tokens_ += pair.target.size();
}

void EncodedPairs::append(EncodedPairs other) {
  for (; !other.entries_.empty(); other.entries_.pop_front()) {
    entries_.emplace_back(other.entries_.front()).chunk +=
        static_cast<std::uint32_t>(chunks_.size());
  }
  for (auto& chunk : other.chunks_) chunks_.push_back(std::move(chunk));
  source_tokens_ += other.source_tokens_;
  target_tokens_ += other.target_tokens_;
}

}  // namespace onmt
