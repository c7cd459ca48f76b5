#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "transforms/subword_model.h"
#include "transforms/transform.h"

namespace onmt {

inline constexpr std::string_view kTokenize = "tokenize";
inline constexpr std::string_view kSentencePiece = "sentencepiece";
inline constexpr std::string_view kFilterTooLong = "filtertoolong";
inline constexpr std::string_view kPrefix = "prefix";

// The reason for dropping a pair that has no token on one side.
inline constexpr std::string_view kEmptySide = "empty";

// All that decides what a pipeline does.
struct PipelineSettings {
  std::vector<std::string> transforms;           // Names, in the order they run.
  BothSides<std::size_t> max_tokens;             // For filtertoolong.
  BothSides<Tokens> prefixes;                    // For prefix.
  Tokens tags;                                   // For tokenize: every corpus's prefix tokens.
  BothSides<SharedSubwordModel> subword_models;  // Set if uses_subwords().

  [[nodiscard]] bool uses(std::string_view transform) const;
  [[nodiscard]] bool uses_subwords() const { return uses(kTokenize) || uses(kSentencePiece); }
};

// The most heap that a pipeline takes while it works on text of that length.
inline std::uint64_t transform_heap_bytes(const PipelineSettings& settings,
                                          std::uint64_t text_bytes) {
  // Measured on the worst case, a token for each byte or each two.
  return text_bytes * (settings.uses_subwords() ? 400 : 48);
}

// Turns lines into the tokens that the model sees, and back. Threads may share it.
class Pipeline {
 public:
  // Throws DataError for a transform that this release does not have.
  explicit Pipeline(const PipelineSettings& settings);

  // Returns why the pair is dropped (kEmptySide or a transform's name), or "" if it is kept.
  [[nodiscard]] std::string_view apply(std::string_view source, std::string_view target,
                                       TokenPair& tokens) const;

  // For translation: no filter runs.
  [[nodiscard]] Tokens apply_to_source(std::string_view line) const;

  // The model's output as one line of valid UTF-8.
  [[nodiscard]] std::string restore(Tokens target) const;

 private:
  struct Stage {
    std::string name;
    std::unique_ptr<const Transform> transform;
  };

  std::vector<Stage> stages_;
};

}  // namespace onmt
