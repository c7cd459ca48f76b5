#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "data/base/file.h"
#include "data/base/sides.h"
#include "data/base/text.h"

// What the kinds of subword model have in common, and how one is loaded.

namespace onmt {

inline constexpr std::string_view kSpaceMark = "\u2581";

enum class SubwordType : std::uint8_t { none, sentencepiece, bpe, huggingface };

// How training varies the segmentation.
struct SubwordSampling {
  int nbest = 1;     // SentencePiece draws among that many; -1 is all, and 0 and 1 are no sampling.
  double alpha = 0;  // The exponent of a unigram model's probabilities, or the merges' dropout.

  [[nodiscard]] bool is_active(SubwordType type) const {
    if (type == SubwordType::sentencepiece) return nbest != 0 && nbest != 1;
    return type == SubwordType::bpe && alpha > 0;
  }
};

// A SentencePiece model, a list of merges, or a tokenizer.json. It never changes, so the pipelines
// of all threads share one through a SharedSubwordModel.
class SubwordModel {
 public:
  SubwordModel(const SubwordModel&) = delete;
  SubwordModel& operator=(const SubwordModel&) = delete;
  virtual ~SubwordModel() = default;

  // From these three, make_subword_model makes the same model again.
  [[nodiscard]] virtual SubwordType type() const = 0;
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  // The allowed pieces, or empty to allow all. Others are cut further, down to single characters.
  [[nodiscard]] const Tokens& restriction() const { return restriction_; }

  // Every piece that it can give, spelled as the sentencepiece or bpe transform does.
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

// Where a side's subword model and its list of allowed pieces are.
struct SubwordFile {
  SubwordType type = SubwordType::none;
  Path model;
  Path restriction;             // A vocabulary file of the allowed pieces; empty to allow all.
  std::uint64_t threshold = 0;  // The count that a piece needs in that file.

  bool operator==(const SubwordFile&) const = default;
};

// A side of type none gets null, and equal files give one object. Errors name the options' keys.
BothSides<SharedSubwordModel> load_subword_files(const BothSides<SubwordFile>& files);

template <class Model>
std::shared_ptr<const Model> model_as(const SharedSubwordModel& model) {
  auto typed = std::dynamic_pointer_cast<const Model>(model);
  if (!typed) throw std::logic_error("a transform lacks its subword model");
  return typed;
}

}  // namespace onmt
