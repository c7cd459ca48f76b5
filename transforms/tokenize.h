#pragma once

#include "transforms/subword_model.h"
#include "transforms/transform.h"

namespace onmt {

// `tokenize`: SentencePiece with two additions. Tags at the start of a line stay whole, and with
// byte fallback a literal U+2581, which SentencePiece would take for a space, survives.
class Tokenize final : public Transform {
 public:
  Tokenize(BothSides<SharedSubwordModel> models, Tokens tags);

  void apply(Side side, Tokens& tokens) const override;
  void reverse(Tokens& target) const override;

 private:
  [[nodiscard]] std::size_t count_leading_tags(const Tokens& tokens) const;

  BothSides<SharedSubwordModel> models_;
  Tokens tags_;
};

}  // namespace onmt
