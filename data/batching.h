#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "data/options/settings.h"
#include "data/vocabulary.h"

// Holds sentence pairs as token ids, and groups them into batches of similar length.
namespace onmt {

// Says that some target tokens translate some source tokens. Each side is a range of positions.
struct TokenLink {
  static constexpr std::size_t kNumbers = 4;  // As many as it is stored in.

  std::int32_t source_begin = 0;
  std::int32_t source_end = 0;
  std::int32_t target_begin = 0;
  std::int32_t target_end = 0;

  void append_to(std::vector<std::int32_t>& numbers) const {
    numbers.insert(numbers.end(), {source_begin, source_end, target_begin, target_end});
  }
  bool operator==(const TokenLink&) const = default;
};

// A view of one pair, valid until its EncodedPairs changes. It has no start or end tokens.
struct EncodedPair {
  std::span<const TokenId> source;
  std::span<const TokenId> target;
  std::uint32_t corpus = 0;
  std::uint64_t line = 0;
  std::span<const std::int32_t> link_numbers;  // Its word alignment, as TokenLinks.

  [[nodiscard]] std::vector<TokenLink> links() const;
};

// The pairs of a bucket or of a batch, as flat 32-bit ids. They are stored in chunks, so that
// growing and joining never hold a second copy of a large bucket. Threads may share one that nobody
// changes.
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
            .line = entry.line,
            .link_numbers = ids.subspan(entry.source_size + entry.target_size, entry.link_numbers)};
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t source_tokens() const { return source_tokens_; }
  // The tokens that count towards the loss: each target's, and its end token.
  [[nodiscard]] std::size_t predicted_tokens() const { return target_tokens_ + size(); }
  // An estimate of the memory that it takes.
  [[nodiscard]] std::size_t bytes() const {
    return ((source_tokens_ + target_tokens_ + link_numbers_) * sizeof(TokenId)) +
           (size() * sizeof(Entry));
  }

 private:
  struct Entry {
    std::uint64_t line;
    std::uint32_t chunk;
    std::uint32_t offset;
    std::uint32_t source_size;
    std::uint32_t target_size;
    std::uint32_t corpus;
    std::uint32_t link_numbers;
  };

  std::vector<std::vector<TokenId>> chunks_;
  std::deque<Entry> entries_;
  std::size_t source_tokens_ = 0;
  std::size_t target_tokens_ = 0;
  std::size_t link_numbers_ = 0;
};

enum class BatchUnit : std::uint8_t { sentences, tokens };

struct BatchLimit {
  std::size_t size = 64;
  BatchUnit unit = BatchUnit::sentences;  // Tokens are sentences times the longest length.
  // A full batch's number of sentences is rounded down to a multiple of this, if it has that many.
  std::size_t multiple = 1;
  bool joins_sides = false;  // A pair is one sequence, as in a language model.

  bool operator==(const BatchLimit&) const = default;
};

// Reads the option `size_key`; `unit` is "sents" or "tokens". An unset size is one that suits the
// unit.
BatchLimit batch_limit(const Settings& settings, std::string_view size_key, std::string_view unit);

// Each batch is a list of indices into what was batched.
using BatchPlan = std::vector<std::vector<std::uint32_t>>;

// Sorts the items by length and cuts them into batches greedily. A batch exceeds the limit only if
// it is a single item that does. With a key, items of equal length are shuffled, and so are the
// batches.
BatchPlan plan_batches(std::span<const std::size_t> lengths, BatchLimit limit,
                       std::optional<std::uint64_t> shuffle_key);

// The length of a pair is max(source, target + 2), as in OpenNMT-py, or else the sum of its sides.
BatchPlan plan_batches(const EncodedPairs& pairs, BatchLimit limit,
                       std::optional<std::uint64_t> shuffle_key);

EncodedPairs gather_batch(const EncodedPairs& pairs, std::span<const std::uint32_t> indices);

// A copy in which every other pair has its source and target exchanged; the key decides whether the
// first does. If sources end with the token `source_end`, the new ones do too.
EncodedPairs with_half_reversed(const EncodedPairs& batch, std::uint64_t key,
                                std::optional<TokenId> source_end);

}  // namespace onmt
