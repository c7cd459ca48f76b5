#pragma once

#include <utility>

#include "transforms/subword_model.h"
#include "transforms/transform.h"

namespace onmt {

// `sentencepiece`: the pieces that SentencePiece's own tools give.
class SentencePiece final : public Transform {
 public:
  explicit SentencePiece(BothSides<SharedSubwordModel> models) : models_(std::move(models)) {}

  void apply(Side side, Tokens& tokens) const override {
    tokens = models_[side]->encode(join_tokens(tokens));
  }

  void reverse(Tokens& target) const override {
    target = split_tokens(models_.target->decode(target));
  }

 private:
  BothSides<SharedSubwordModel> models_;
};

}  // namespace onmt
