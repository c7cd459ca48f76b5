#pragma once

#include <string_view>

#include "transforms/base/transform.h"

// The transforms that cut text into the model's tokens, and join a translation's tokens again.

namespace onmt {

// A tokenizer treats each side by itself. It implements `segment` for the way from text to tokens,
// and `reverse` for the way back.
class Tokenizer : public Transform {
 public:
  void apply(Side side, Tokens& tokens) final { segment(side, tokens, nullptr); }

  void apply_in_training(TokenPair& pair, Random& random) final {
    for (const Side side : kSides) segment(side, pair[side], &random);
  }

  void reverse(Tokens& target) const override = 0;

  // Replaces a line's words by its tokens. `random` is for sampling, and is null outside training.
  virtual void segment(Side side, Tokens& tokens, Random* random) = 0;
};

// Wraps a Tokenizer, so that each of the marks is one token wherever it stands.
std::unique_ptr<Transform> keeping_marks_whole(std::unique_ptr<Transform> tokenizer,
                                               const Tokens& marks);

TransformDescriptor tokenize_transform();
TransformDescriptor sentence_piece_transform();
TransformDescriptor marian_transform();
TransformDescriptor huggingface_tokenize_transform();
TransformDescriptor m2m_100_transform();
TransformDescriptor bpe_transform();
TransformDescriptor onmt_tokenize_transform();

// The start of the text up to the end of a tag such as >>deu<<; empty if it starts with none.
std::string_view leading_language_tag(std::string_view text);

}  // namespace onmt
