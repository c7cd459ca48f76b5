#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "data/base/word_links.h"
#include "data/batching.h"
#include "transforms/base/mark_finder.h"
#include "transforms/base/transform.h"

// Follows the words of a pair through a pipeline, so that links between words become links between
// the tokens that the model sees.

namespace onmt {

// A Pipeline owns it. It only watches the stages, so they give the same tokens without it.
class WordTrace {
 public:
  explicit WordTrace(const Marks& marks) : term_marks_(marks.terms), marks_(marks.all()) {}

  void start(const TokenPair& words);
  // Call it with what each stage has made of the pair.
  void follow(const TransformDescriptor& kind, Transform& stage, const TokenPair& tokens);

  // `kept` is how many of each side's first tokens truncation has left. A token that a transform
  // has added has no link. Returns nothing if the trace was lost, as when a tokenizer spells a word
  // otherwise in its sentence than alone.
  [[nodiscard]] std::optional<std::vector<TokenLink>> link(std::span<const WordLink> words,
                                                           BothSides<std::size_t> kept) const;

 private:
  // For each token, the index of the earlier one that it comes from, or kAdded.
  using Origins = std::vector<std::int32_t>;

  [[nodiscard]] std::optional<Origins> find_origins(const TransformDescriptor& kind,
                                                    Transform& stage, Side side,
                                                    const Tokens& after) const;
  [[nodiscard]] std::optional<Origins> origins_among_marks(const Tokens& before,
                                                           const Tokens& after) const;
  [[nodiscard]] std::vector<std::size_t> unmarked_sizes(const Tokens& tokens) const;

  Tokens term_marks_;
  MarkFinder marks_;
  TokenPair tokens_;          // After the last stage.
  BothSides<Origins> words_;  // The word of the line from which each of those comes.
  bool is_lost_ = false;
};

}  // namespace onmt
