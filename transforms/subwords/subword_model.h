#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "data/base/file.h"
#include "data/base/text.h"

namespace onmt {

inline constexpr std::string_view kSpaceMark = "\u2581";

enum class SubwordType : std::uint8_t { none, sentencepiece, bpe };

// How training varies the segmentation.
struct SubwordSampling {
  int nbest = 1;     // SentencePiece draws among that many; -1 is all, and 0 and 1 are no sampling.
  double alpha = 0;  // The exponent of a unigram model's probabilities, or the merges' dropout.

  [[nodiscard]] bool is_active(SubwordType type) const {
    if (type == SubwordType::sentencepiece) return nbest != 0 && nbest != 1;
    return type == SubwordType::bpe && alpha > 0;
  }
};

// A SentencePiece model, or a list of merges. Threads may share it.
class SubwordModel {
 public:
  SubwordModel(const SubwordModel&) = delete;
  SubwordModel& operator=(const SubwordModel&) = delete;
  virtual ~SubwordModel() = default;

  // These three make the model again.
  [[nodiscard]] virtual SubwordType type() const = 0;
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  // If not empty, other pieces are cut further, down to single characters.
  [[nodiscard]] const Tokens& restriction() const { return restriction_; }

  // All that it can give, as its own transform spells them.
  [[nodiscard]] virtual Tokens pieces() const = 0;

 protected:
  SubwordModel(std::string bytes, Tokens restriction)
      : bytes_(std::move(bytes)), restriction_(std::move(restriction)) {}

 private:
  std::string bytes_;
  Tokens restriction_;
};

using SharedSubwordModel = std::shared_ptr<const SubwordModel>;

// Throws DataError, naming `origin`, if the bytes are no model of that type.
SharedSubwordModel make_subword_model(SubwordType type, std::string bytes, std::string_view origin,
                                      Tokens restriction = {});
SharedSubwordModel load_subword_model(SubwordType type, const Path& path, Tokens restriction = {});

template <class Model>
std::shared_ptr<const Model> model_as(const SharedSubwordModel& model) {
  auto typed = std::dynamic_pointer_cast<const Model>(model);
  if (!typed) throw std::logic_error("a transform lacks its subword model");
  return typed;
}

}  // namespace onmt
