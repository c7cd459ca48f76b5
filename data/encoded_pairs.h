#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "data/vocabulary.h"

namespace onmt {

// A view of one pair, valid until its EncodedPairs changes. It has no start or end tokens.
struct EncodedPair {
  std::span<const TokenId> source;
  std::span<const TokenId> target;
  std::uint32_t corpus = 0;
  std::uint64_t line = 0;
};

// Pairs as flat 32-bit ids: a bucket, or a batch. They are stored in chunks, so that growing and
// joining never hold a second copy of a large bucket.
class EncodedPairs {
 public:
  void add(const EncodedPair& pair);
  void append(EncodedPairs other);

  [[nodiscard]] EncodedPair operator[](std::size_t pair) const {
    const Entry& entry = entries_[pair];
    const auto ids = std::span(chunks_[entry.chunk]).subspan(entry.offset);
    return {.source = ids.first(entry.source_size),
            .target = ids.subspan(entry.source_size, entry.target_size),
            .corpus = entry.corpus,
            .line = entry.line};
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t source_tokens() const { return source_tokens_; }
  // The tokens that count towards the loss: each target's, and its end token.
  [[nodiscard]] std::size_t predicted_tokens() const { return target_tokens_ + size(); }
  // About what it holds in memory.
  [[nodiscard]] std::size_t bytes() const {
    return ((source_tokens_ + target_tokens_) * sizeof(TokenId)) + (size() * sizeof(Entry));
  }

 private:
  struct Entry {
    std::uint64_t line;
    std::uint32_t chunk;
    std::uint32_t offset;
    std::uint32_t source_size;
    std::uint32_t target_size;
    std::uint32_t corpus;
  };

  std::vector<std::vector<TokenId>> chunks_;
  std::deque<Entry> entries_;
  std::size_t source_tokens_ = 0;
  std::size_t target_tokens_ = 0;
};

}  // namespace onmt
