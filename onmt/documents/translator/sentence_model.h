#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/base/sides.h"
#include "onmt/documents/base/required_text.h"
#include "onmt/documents/base/worded_text.h"

// All that the translation of segments needs of a model.
namespace onmt {

struct SentenceRequest {
  std::string text;
  std::vector<RequiredText> required;  // A model meets as many as it can.

  auto operator<=>(const SentenceRequest&) const = default;
};

struct SentenceResult {
  std::optional<std::string> text;  // One line of valid UTF-8; none if memory ran out.
  bool reached_limit = false;
  double score = 0;
};

class SentenceModel {
 public:
  virtual ~SentenceModel() = default;

  // Whether the model takes this text at once.
  virtual bool fits(std::string_view text) = 0;
  // Each returns one result for each item, in order.
  virtual std::vector<SentenceResult> translate(std::span<const SentenceRequest> requests) = 0;
  virtual std::vector<WordAttention> attend(std::span<const BothSides<WordedText>> pairs) = 0;
};

}  // namespace onmt
