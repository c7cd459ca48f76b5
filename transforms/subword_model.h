#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "data/file.h"
#include "data/text.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace onmt {

// A SentencePiece model. Threads may share it.
class SubwordModel {
 public:
  // `bytes` is the content of a .model file. Throws DataError, naming `origin`, if it is not.
  SubwordModel(std::string bytes, std::string_view origin);
  static std::shared_ptr<const SubwordModel> load(const Path& path);
  SubwordModel(const SubwordModel&) = delete;
  SubwordModel& operator=(const SubwordModel&) = delete;
  ~SubwordModel();

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

  // In id order, without the model's own specials.
  [[nodiscard]] Tokens pieces() const;
  // Whether characters outside the model are spelled as bytes.
  [[nodiscard]] bool has_byte_fallback() const;

  [[nodiscard]] Tokens encode(std::string_view text) const;
  [[nodiscard]] std::string decode(std::span<const std::string> pieces) const;

 private:
  std::string bytes_;
  std::unique_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

using SharedSubwordModel = std::shared_ptr<const SubwordModel>;

}  // namespace onmt
