#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/text_pair.h"
#include "data/batching.h"
#include "data/vocabulary.h"
#include "transforms/pipeline_settings.h"

// Runs the transforms: from a line of text to the tokens that the model sees, and back.

namespace onmt {

// The most heap memory that a pipeline takes while it works on text of that length.
inline std::uint64_t transform_heap_bytes(const PipelineSettings& settings,
                                          std::uint64_t text_bytes) {
  // Measured on the worst case, in which every byte or every second byte becomes a token.
  return text_bytes * (settings.tokenizes() ? 400 : 48);
}

// The most memory that a pipeline's caches hold once it has seen that much text.
std::uint64_t transform_cache_bytes(const PipelineSettings& settings, std::uint64_t text_bytes);

class Prompt;
class WordTrace;

// The transforms of one corpus or model, ready to run. They keep caches, so each thread needs its
// own Pipeline. It keeps no reference to its settings.
class Pipeline {
 public:
  // The vocabularies must outlive this object; they may be null unless a transform needs them.
  // Throws UsageError for settings that cannot work, and DataError for an unknown transform.
  explicit Pipeline(const PipelineSettings& settings, const Vocabularies* vocabularies = nullptr);

  // Transforms and truncates a corpus pair. Returns why it is dropped, or "" if it is kept. Noise
  // and subword sampling act only with a training key, and draw from it and the pair's line number.
  [[nodiscard]] std::string_view apply(const TextPair& pair, TokenPair& tokens,
                                       std::optional<std::uint64_t> training_key = std::nullopt);

  // From now on, `apply` carries a pair's word alignment over to its tokens. Not for a language
  // model.
  void follow_alignments(const Marks& marks);
  // The links of the pair that `apply` has just kept, or nothing if its words could not be
  // followed.
  [[nodiscard]] const std::optional<std::vector<TokenLink>>& links() const { return links_; }

  // How many of the pairs that `apply` has kept so far were truncated.
  [[nodiscard]] std::uint64_t pairs_truncated() const { return pairs_truncated_; }

  // For translation: no filter runs, and nothing is truncated.
  [[nodiscard]] Tokens apply_to_source(std::string_view line);
  [[nodiscard]] Tokens apply_to_target(std::string_view line);
  // For text that a translation must start with, which therefore gets no suffix.
  [[nodiscard]] Tokens apply_to_target_start(std::string_view line);

  // The tokens that the tokenizer starts every target with, such as its language's.
  [[nodiscard]] const Tokens& target_opening() const { return opening_.target; }
  // That opening, and then the tokens of the target's prefix.
  [[nodiscard]] Tokens target_opening_with(Tokens prefix);

  // What the encoder reads for a source's tokens: an id for each, and then perhaps the end token.
  // A language model's prompt gets the start token, unless a published tokenizer has made it.
  [[nodiscard]] std::vector<TokenId> source_ids(const Tokens& tokens,
                                                const Vocabulary& source) const;
  // The tag, such as >>deu<<, with which a source line names the target language of all its
  // sentences. It may end in a space. Empty if it is no tag that the tokenizer or the settings
  // know, or if no text follows it.
  [[nodiscard]] std::string_view inline_tag(std::string_view line) const;

  // Undoes the transforms on the model's output, and returns it as one line of valid UTF-8.
  [[nodiscard]] std::string restore(Tokens target) const;

 private:
  struct Stage {
    const TransformDescriptor* descriptor;
    std::unique_ptr<Transform> transform;
  };

  // What the first stage gets.
  void split_line(std::string_view line, Tokens& tokens) const;
  // Runs the stages for which `skips` returns false.
  template <class Skips>
  Tokens apply_to_side(Side side, std::string_view line, const Skips& skips);
  Tokens find_suffix_to_keep(Side side);
  // Cuts the end of the text of each side that is too long. Its prefix and suffix stay, and count
  // toward the length. Returns whether either side was cut.
  bool truncate(TokenPair& pair) const;
  // How many of each side's first tokens that leaves.
  [[nodiscard]] BothSides<std::size_t> tokens_kept(const TokenPair& pair) const;

  // A language model's pair is one sequence, which src_seq_length_trunc cuts at its end. Returns
  // false if nothing is left of the answer.
  bool finish_sequence(TokenPair& pair, bool has_prompt);

  bool ends_source_;
  const Prompt* prompt_ = nullptr;  // The stage of a language model.
  TokenizerTraits tokenizer_;
  Tokens tags_;
  std::vector<Stage> stages_;
  const Stage* suffix_ = nullptr;
  const Stage* published_ = nullptr;  // The tokenizer, if it is_published.
  bool keeps_spaces_ = false;
  TokenPair opening_, closing_;
  BothSides<std::size_t> max_bytes_{SIZE_MAX, SIZE_MAX};
  std::string_view too_many_bytes_;    // The name of the transform that sets max_bytes_.
  BothSides<std::size_t> max_tokens_;  // For truncation; 0 is no limit.
  TokenPair kept_suffixes_;            // In pieces, if a tokenizer comes after the suffix.
  std::uint64_t pairs_truncated_ = 0;
  std::shared_ptr<WordTrace> trace_;  // Null unless it follows alignments.
  std::optional<std::vector<TokenLink>> links_{std::in_place};
};

// For text that is already the model's tokens: a translation pipeline that adds only the prefixes
// and suffixes of this one, as it would have cut them.
PipelineSettings for_tokenized_text(const PipelineSettings& settings);

}  // namespace onmt
