#include "transforms/subwords/piece_encoder.h"

#include <algorithm>
#include <iterator>

namespace onmt {

void PieceEncoder::encode(std::string_view line, Random* random, Tokens& pieces) {
  if (random == nullptr || !sampling_.is_active(SubwordType::sentencepiece)) {
    encode_best(line, pieces);
  } else if (model_->samples_among_best(sampling_)) {
    std::ranges::move(model_->sample_among_best(line, sampling_, *random),
                      std::back_inserter(pieces));
  } else {
    Tokens best;
    encode_best(line, best);
    model_->resample(best, sampling_.alpha, *random, pieces);
  }
}

void PieceEncoder::encode_best(std::string_view line, Tokens& pieces) {
  const std::size_t kept = pieces.size();
  bool by_words = model_->goes_by_words(line);
  for_each_token(line, [&](std::string_view word) {
    by_words = by_words && word.size() <= WordCache::kLongestWord;
    if (!by_words) return;
    const std::string_view cut = cache_.find(word, [&] { return model_->encode_word(word); });
    by_words = !cut.empty();
    append_tokens(cut, pieces);
  });
  if (by_words) return;
  pieces.resize(kept);
  std::ranges::move(model_->encode(line), std::back_inserter(pieces));
}

}  // namespace onmt
