#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "data/encoded_pairs.h"

namespace onmt {

enum class BatchUnit : std::uint8_t { sentences, tokens };

struct BatchLimit {
  std::size_t size = 64;
  BatchUnit unit = BatchUnit::sentences;  // Tokens are sentences times the longest length.
  std::size_t multiple = 1;               // Of a full batch's sentences, if it has that many.

  bool operator==(const BatchLimit&) const = default;
};

// Each batch is a list of indices into what was batched.
using BatchPlan = std::vector<std::vector<std::uint32_t>>;

// Sorts by length and cuts greedily. A batch exceeds the limit only if its one item does. With a
// key, items of one length and then the batches come in a seeded order.
BatchPlan plan_batches(std::span<const std::size_t> lengths, BatchLimit limit,
                       std::optional<std::uint64_t> shuffle_key);

// The length of a pair is max(source, target + 2), as in OpenNMT-py.
BatchPlan plan_batches(const EncodedPairs& pairs, BatchLimit limit,
                       std::optional<std::uint64_t> shuffle_key);

EncodedPairs gather_batch(const EncodedPairs& pairs, std::span<const std::uint32_t> indices);

}  // namespace onmt
