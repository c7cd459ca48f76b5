#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "transforms/subwords/piece_scores.h"
#include "transforms/subwords/subword_model.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace onmt {

class SentencePieceModel final : public SubwordModel {
 public:
  // `bytes` is the content of a .model file. Throws DataError, naming `origin`, if it is not.
  SentencePieceModel(std::string bytes, std::string_view origin, Tokens restriction = {});
  ~SentencePieceModel() override;

  [[nodiscard]] SubwordType type() const override { return SubwordType::sentencepiece; }
  // In id order, without the model's own specials.
  [[nodiscard]] Tokens pieces() const override;
  // Whether characters outside the model are spelled as bytes.
  [[nodiscard]] bool has_byte_fallback() const;

  [[nodiscard]] Tokens encode(std::string_view text) const;
  [[nodiscard]] std::string decode(std::span<const std::string> pieces) const;

  // Whether this line's pieces are those of its words, each by itself, if encode_word has them.
  [[nodiscard]] bool goes_by_words(std::string_view line) const;
  // The pieces with spaces between them. Empty if the rest of the line could change them: in a
  // unigram model, rounding decides between segmentations that are about as good.
  [[nodiscard]] std::string encode_word(std::string_view word) const;

  // Whether the sampling is among a unigram model's n best. Otherwise it is done by `resample`.
  [[nodiscard]] bool samples_among_best(const SubwordSampling& sampling) const {
    return is_unigram_ && sampling.nbest > 1;
  }
  [[nodiscard]] Tokens sample_among_best(std::string_view text, const SubwordSampling& sampling,
                                         Random& random) const;
  // Cuts the result of `encode` anew. Bytes, unknown text and user-defined symbols stay.
  void resample(std::span<const std::string> best, double alpha, Random& random,
                Tokens& pieces) const;

 private:
  std::unique_ptr<sentencepiece::SentencePieceProcessor> processor_;
  PieceScores scores_;
  bool is_unigram_ = false;
  bool goes_by_words_ = false;
};

}  // namespace onmt
