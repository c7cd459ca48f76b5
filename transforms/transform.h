#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/text.h"

namespace onmt {

enum class Side : std::uint8_t { source, target };

template <class Value>
struct BothSides {
  Value source{};
  Value target{};

  [[nodiscard]] const Value& operator[](Side side) const {
    return side == Side::source ? source : target;
  }
  bool operator==(const BothSides&) const = default;
};

using TokenPair = BothSides<Tokens>;

// One stage of a pipeline. Stages hold no changing state, so threads may share them.
class Transform {
 public:
  virtual ~Transform() = default;

  // Rewrites one side, in training and in translation alike.
  virtual void apply(Side /*side*/, Tokens& /*tokens*/) const {}

  // Asked after apply, for corpus pairs only: translation never drops a line.
  [[nodiscard]] virtual bool keeps(const TokenPair& /*pair*/) const { return true; }

  // Undoes apply on the model's output.
  virtual void reverse(Tokens& /*target*/) const {}
};

}  // namespace onmt
