#include "transforms/subwords/subword_learner.h"

#include <fmt/format.h>
#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "data/base/errors.h"
#include "transforms/unicode.h"

namespace onmt {
namespace {

constexpr int kFixedPieces = 256 + 3;  // The bytes, and SentencePiece's own specials.
constexpr int kLargestChosenSize = 32000;

int count_distinct_characters(const std::vector<std::string>& sentences) {
  std::unordered_set<std::string_view> characters;
  for (std::string_view sentence : sentences) {
    while (!sentence.empty()) characters.insert(take_character(sentence).bytes);
  }
  return static_cast<int>(characters.size());
}

// Distinct words grow with about the square root of a text's length, and so does the number of
// pieces that are frequent enough to learn. Bytes are counted because not all scripts have spaces.
int suitable_size(const std::vector<std::string>& sentences) {
  double bytes = 0;
  for (const std::string& sentence : sentences) bytes += static_cast<double>(sentence.size());
  const int merges = static_cast<int>(2.5 * std::sqrt(bytes));
  return std::min(kFixedPieces + count_distinct_characters(sentences) + merges, kLargestChosenSize);
}

}  // namespace

SharedSubwordModel learn_subword_model(const std::vector<std::string>& sentences,
                                       std::optional<int> size) {
  const int vocabulary_size = size ? *size : suitable_size(sentences);
  const std::unordered_map<std::string, std::string> settings{
      {"model_type", "bpe"},
      {"vocab_size", std::to_string(vocabulary_size)},
      {"hard_vocab_limit", "false"},
      {"byte_fallback", "true"},
      {"character_coverage", "0.9999"},
      {"normalization_rule_name", "identity"},
      {"max_sentence_length", "16384"},
      {"num_threads", "1"},
      {"minloglevel", "2"}};
  std::string bytes;
  const auto status = sentencepiece::SentencePieceTrainer::Train(settings, sentences, &bytes);
  if (!status.ok()) {
    const int needed = kFixedPieces + count_distinct_characters(sentences);
    if (vocabulary_size <= needed) {
      throw UsageError(
          fmt::format("learn_subwords_size: {} is too small; the bytes and this "
                      "text's characters alone take about {}",
                      vocabulary_size, needed));
    }
    throw RunError(fmt::format("SentencePiece could not learn a model: {}", status.message()));
  }
  return make_subword_model(SubwordType::sentencepiece, std::move(bytes), "the learned model");
}

}  // namespace onmt
