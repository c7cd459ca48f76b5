#pragma once

#include "transforms/subwords/sentence_piece_model.h"
#include "transforms/subwords/word_cache.h"

namespace onmt {

// Cuts lines with a SentencePiece model, by remembered words wherever that gives the library's
// result. Each thread needs its own.
class PieceEncoder {
 public:
  PieceEncoder(const SharedSubwordModel& model, const SubwordSampling& sampling)
      : model_(model_as<SentencePieceModel>(model)), sampling_(sampling) {}

  [[nodiscard]] const SentencePieceModel& model() const { return *model_; }

  // Appends to `pieces`. It samples only if `random` is not null.
  void encode(std::string_view line, Random* random, Tokens& pieces);

 private:
  void encode_best(std::string_view line, Tokens& pieces);

  std::shared_ptr<const SentencePieceModel> model_;
  SubwordSampling sampling_;
  WordCache cache_;
};

}  // namespace onmt
