#pragma once

#include <algorithm>
#include <cstdint>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `filtertoolong`. As in OpenNMT-py, the target's limit includes its start and end tokens. Wherever
// it stands, it judges a side by the length that truncation will leave.
class FilterTooLong final : public Transform {
 public:
  explicit FilterTooLong(const PipelineSettings& settings) : max_tokens_(settings.max_tokens) {
    for (const Side side : kSides) {
      const std::size_t truncation = settings.truncation[side];
      if (truncation > 0 && fits(side, truncation)) max_tokens_[side] = SIZE_MAX;
    }
  }

  [[nodiscard]] bool fits(Side side, std::size_t tokens) const {
    return tokens + (side == Side::target ? 2 : 0) <= max_tokens_[side];
  }

  // A longer line is dropped before any transform. Without spaces it would pass a filter that
  // comes before the tokenizer, and then become thousands of tokens.
  [[nodiscard]] std::size_t max_bytes(Side side) const {
    if (max_tokens_[side] == SIZE_MAX) return SIZE_MAX;
    return std::max<std::size_t>(64 * max_tokens_[side], 4096);
  }

  [[nodiscard]] std::string_view reason_to_drop(const TokenPair& pair) const override {
    const bool both_fit =
        fits(Side::source, pair.source.size()) && fits(Side::target, pair.target.size());
    return both_fit ? std::string_view() : kFilterTooLong;
  }

 private:
  BothSides<std::size_t> max_tokens_;
};

}  // namespace onmt
