#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace onmt::ops {

struct RowRange {
  std::size_t begin = 0;
  std::size_t count = 0;

  [[nodiscard]] std::size_t end() const { return begin + count; }
};

// Queries that attend to the same keys: a sentence, or in decoding a sentence's hypotheses.
struct AttentionGroup {
  RowRange queries;
  RowRange keys;  // Not empty.
};

struct PaddedLayout;

// Rows are tokens, one sequence after another with no padding between them, so this takes the place
// of a mask. The groups' queries follow each other from row 0; later rows are filler, and their
// output is 0. When gradients are needed, the same holds for the keys.
struct AttentionLayout {
  std::vector<AttentionGroup> groups;
  std::size_t heads = 1;
  bool is_causal = false;  // Query i of a group sees its keys 0 to i; it has as many of each.
  // The plain form keeps its indices here for the next layer, so one layout serves one shape.
  mutable std::shared_ptr<const PaddedLayout> padded;
};

// For decoding: the groups' keys are places in `key_rows`, which names rows of a cache.
struct CachedLayout : AttentionLayout {
  std::vector<std::int32_t> key_rows;
};

}  // namespace onmt::ops
