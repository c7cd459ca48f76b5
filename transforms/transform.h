#pragma once

#include <string_view>

#include "data/base/random.h"
#include "data/base/sides.h"
#include "data/base/text.h"

namespace onmt {

using TokenPair = BothSides<Tokens>;

// One stage of a pipeline. It may keep a cache, but its results depend on its arguments alone.
// Tokens are never empty and hold no space.
class Transform {
 public:
  virtual ~Transform() = default;

  // Rewrites one side, in validation and translation.
  virtual void apply(Side /*side*/, Tokens& /*tokens*/) {}

  virtual void apply_in_training(TokenPair& pair, Random& /*random*/) {
    for (const Side side : kSides) apply(side, pair[side]);
  }

  // Asked afterwards, for corpus pairs only: translation never drops a line. Empty keeps the pair.
  [[nodiscard]] virtual std::string_view reason_to_drop(const TokenPair& /*pair*/) const {
    return {};
  }

  // Undoes apply on the model's output.
  virtual void reverse(Tokens& /*target*/) const {}
};

// A transform that treats each side by itself, and may sample in training.
class Segmenter : public Transform {
 public:
  void apply(Side side, Tokens& tokens) final { segment(side, tokens, nullptr); }

  void apply_in_training(TokenPair& pair, Random& random) final {
    for (const Side side : kSides) segment(side, pair[side], &random);
  }

 protected:
  // `random` is null outside training.
  virtual void segment(Side side, Tokens& tokens, Random* random) = 0;
};

}  // namespace onmt
