#pragma once

#include <cstdint>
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

// Pairs as flat 32-bit ids: a bucket, or a batch.
class EncodedPairs {
 public:
  void add(const EncodedPair& pair) {
    entries_.push_back({.offset = ids_.size(),
                        .line = pair.line,
                        .source_size = static_cast<std::uint32_t>(pair.source.size()),
                        .target_size = static_cast<std::uint32_t>(pair.target.size()),
                        .corpus = pair.corpus});
    ids_.insert(ids_.end(), pair.source.begin(), pair.source.end());
    ids_.insert(ids_.end(), pair.target.begin(), pair.target.end());
    source_tokens_ += pair.source.size();
  }

  [[nodiscard]] EncodedPair operator[](std::size_t pair) const {
    const Entry& entry = entries_[pair];
    const std::span<const TokenId> ids = std::span(ids_).subspan(entry.offset);
    return {.source = ids.first(entry.source_size),
            .target = ids.subspan(entry.source_size, entry.target_size),
            .corpus = entry.corpus,
            .line = entry.line};
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t source_tokens() const { return source_tokens_; }
  // The tokens that count towards the loss: each target's, and its end token.
  [[nodiscard]] std::size_t predicted_tokens() const {
    return ids_.size() - source_tokens_ + size();
  }

 private:
  struct Entry {
    std::size_t offset;
    std::uint64_t line;
    std::uint32_t source_size;
    std::uint32_t target_size;
    std::uint32_t corpus;
  };

  std::vector<TokenId> ids_;
  std::vector<Entry> entries_;
  std::size_t source_tokens_ = 0;
};

}  // namespace onmt
