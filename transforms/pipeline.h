#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/text_pair.h"
#include "data/vocabulary.h"
#include "transforms/pipeline_settings.h"
#include "transforms/transform.h"
#include "transforms/truncation.h"

namespace onmt {

// The most heap that a pipeline takes while it works on text of that length.
inline std::uint64_t transform_heap_bytes(const PipelineSettings& settings,
                                          std::uint64_t text_bytes) {
  // Measured on the worst case, a token for each byte or each two.
  return text_bytes * (settings.tokenizes() ? 400 : 48);
}

// The most that its caches hold once it has seen that much text.
std::uint64_t transform_cache_bytes(const PipelineSettings& settings, std::uint64_t text_bytes);

// Turns lines into the tokens that the model sees, and back. Each thread needs its own.
class Pipeline {
 public:
  // Token noise needs the vocabularies, which outlive this object. Throws UsageError for settings
  // that cannot work.
  explicit Pipeline(const PipelineSettings& settings, const Vocabularies* vocabularies = nullptr);

  // Returns why the pair is dropped, or "" if it is kept. Random transforms act only with a key,
  // which is for training; they draw from it and the pair's line.
  [[nodiscard]] std::string_view apply(const TextPair& pair, TokenPair& tokens,
                                       std::optional<std::uint64_t> training_key = std::nullopt);

  // Of those that apply has kept so far.
  [[nodiscard]] std::uint64_t pairs_truncated() const { return pairs_truncated_; }

  // For translation: no filter runs, and nothing is truncated.
  [[nodiscard]] Tokens apply_to_source(std::string_view line);
  [[nodiscard]] Tokens apply_to_target(std::string_view line);
  // For what a translation must start with, so it gets no suffix.
  [[nodiscard]] Tokens apply_to_target_start(std::string_view line);

  // What the encoder reads for a source's tokens: an id for each, and then perhaps the end token.
  [[nodiscard]] std::vector<TokenId> source_ids(const Tokens& tokens,
                                                const Vocabulary& source) const;
  // The start of a source line that names its target language, and holds for all its sentences.
  // Empty unless text follows it.
  [[nodiscard]] std::string_view inline_tag(std::string_view line) const;

  // The model's output as one line of valid UTF-8.
  [[nodiscard]] std::string restore(Tokens target) const;

 private:
  Tokens apply_to_side(Side side, std::string_view line, const Transform* skipped = nullptr);

  bool ends_source_;
  bool has_inline_tags_;
  std::vector<std::unique_ptr<Transform>> stages_;
  const Transform* suffix_ = nullptr;
  BothSides<std::size_t> max_bytes_{SIZE_MAX, SIZE_MAX};
  Truncation truncation_;
  std::uint64_t pairs_truncated_ = 0;
};

}  // namespace onmt
