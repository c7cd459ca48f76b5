#pragma once

#include <algorithm>
#include <utility>

#include "transforms/transform.h"

namespace onmt {

// `prefix`: puts fixed tokens, such as a language tag, before each side.
class Prefix final : public Transform {
 public:
  explicit Prefix(BothSides<Tokens> prefixes) : prefixes_(std::move(prefixes)) {}

  void apply(Side side, Tokens& tokens) override {
    tokens.insert(tokens.begin(), prefixes_[side].begin(), prefixes_[side].end());
  }

  void reverse(Tokens& target) const override {
    const auto [in_prefix, in_target] = std::ranges::mismatch(prefixes_.target, target);
    if (in_prefix == prefixes_.target.end()) target.erase(target.begin(), in_target);
  }

 private:
  BothSides<Tokens> prefixes_;
};

// `suffix`: the same after each side. As in OpenNMT-py, it stays in the output.
class Suffix final : public Transform {
 public:
  explicit Suffix(BothSides<Tokens> suffixes) : suffixes_(std::move(suffixes)) {}

  void apply(Side side, Tokens& tokens) override {
    tokens.insert(tokens.end(), suffixes_[side].begin(), suffixes_[side].end());
  }

 private:
  BothSides<Tokens> suffixes_;
};

}  // namespace onmt
