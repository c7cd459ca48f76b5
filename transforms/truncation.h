#pragma once

#include <cstddef>
#include <functional>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// src_seq_length_trunc and tgt_seq_length_trunc: cuts the text at its end, after all transforms.
// The prefix and the suffix stay, and count toward the length.
class Truncation {
 public:
  // Gives a side's tokens after the pipeline's transforms, apart from the named ones.
  using TransformWithout = std::function<Tokens(Side, Tokens, std::span<const std::string_view>)>;

  Truncation() = default;
  // Throws UsageError if the prefix and suffix leave no room for text.
  Truncation(BothSides<std::size_t> max_tokens, const TransformWithout& transform);

  // Returns whether either side was cut.
  bool apply(TokenPair& pair) const;

 private:
  BothSides<std::size_t> max_tokens_;  // 0 is no limit.
  BothSides<Tokens> suffixes_;         // In pieces, if a tokenizer comes after the suffix.
};

}  // namespace onmt
