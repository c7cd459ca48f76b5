#pragma once

#include <algorithm>

#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"

namespace onmt {

// `filtertoolong`. As in OpenNMT-py, the target's limit includes its start and end tokens.
class FilterTooLong final : public Transform {
 public:
  explicit FilterTooLong(BothSides<std::size_t> max_tokens) : max_tokens_(max_tokens) {}

  // A longer line is dropped before any transform. Without spaces it would pass a filter that
  // comes before the tokenizer, and then become thousands of tokens.
  static std::size_t max_bytes(std::size_t max_tokens) {
    return std::max<std::size_t>(64 * max_tokens, 4096);
  }

  [[nodiscard]] std::string_view reason_to_drop(const TokenPair& pair) const override {
    const bool fits =
        pair.source.size() <= max_tokens_.source && pair.target.size() + 2 <= max_tokens_.target;
    return fits ? std::string_view() : kFilterTooLong;
  }

 private:
  BothSides<std::size_t> max_tokens_;
};

}  // namespace onmt
