#pragma once

#include "transforms/transform.h"

namespace onmt {

// `filtertoolong`. As in OpenNMT-py, the target's limit includes its start and end tokens.
class FilterTooLong final : public Transform {
 public:
  explicit FilterTooLong(BothSides<std::size_t> max_tokens) : max_tokens_(max_tokens) {}

  [[nodiscard]] bool keeps(const TokenPair& pair) const override {
    return pair.source.size() <= max_tokens_.source && pair.target.size() + 2 <= max_tokens_.target;
  }

 private:
  BothSides<std::size_t> max_tokens_;
};

}  // namespace onmt
