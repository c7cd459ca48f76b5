#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "data/base/random.h"
#include "transforms/subwords/subword_model.h"
#include "transforms/subwords/word_cache.h"

// SentencePiece models, with a cache of words and with sampling that a key can repeat. The
// library's own sampler draws from a generator that cannot be keyed.

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace onmt {

// The ordinary pieces of a model, with their scores. Each `text` below must be a run of such
// pieces. A SentencePieceModel owns it; once it is filled, threads may share it.
class PieceScores {
 public:
  // A piece that is not usable is never given out, but may be merged into longer ones.
  void add(const std::string& piece, float score, bool is_usable);

  [[nodiscard]] bool is_usable(std::string_view piece) const;

  // For a unigram model: a segmentation's probability is its pieces' product to the power alpha.
  void sample_lattice(std::string_view text, double alpha, Random& random, Tokens& pieces) const;
  // How far the second best segmentation's log probability lies below the best's.
  [[nodiscard]] double lead_of_best(std::string_view text) const;

  // For a BPE model: each merge is dropped with probability alpha.
  void sample_merges(std::string_view text, double alpha, Random& random, Tokens& pieces) const;

 private:
  struct Entry {
    std::optional<float> score;  // Empty if the key is only the start of a piece.
    bool is_usable = false;
  };

  // Visits the length and score of each usable piece that `text` starts with.
  template <class Visit>
  void for_each_start(std::string_view text, const Visit& visit) const;

  absl::flat_hash_map<std::string, Entry> entries_;
};

// A unigram or BPE model that the SentencePiece library loads and applies.
class SentencePieceModel final : public SubwordModel {
 public:
  // `bytes` is the content of a .model file. Throws DataError, naming `origin`, if it is not.
  SentencePieceModel(std::string bytes, std::string_view origin, Tokens restriction = {});
  ~SentencePieceModel() override;

  [[nodiscard]] SubwordType type() const override { return SubwordType::sentencepiece; }
  // In the order of their ids, without the model's own special tokens.
  [[nodiscard]] Tokens pieces() const override;
  // Whether characters outside the model are spelled as bytes.
  [[nodiscard]] bool has_byte_fallback() const;

  [[nodiscard]] Tokens encode(std::string_view text) const;
  [[nodiscard]] std::string decode(std::span<const std::string> pieces) const;

  // Whether the line may be encoded a word at a time by encode_word, with the same result.
  [[nodiscard]] bool goes_by_words(std::string_view line) const;
  // The word's pieces, with spaces between. Empty if the rest of a line could change them: in a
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

// Cuts lines with a SentencePiece model, from a cache of words wherever that gives the library's
// result. A tokenizer owns it, and each thread needs its own.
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
