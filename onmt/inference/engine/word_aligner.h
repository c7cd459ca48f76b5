#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/batching.h"
#include "onmt/documents/base/worded_text.h"
#include "onmt/inference/engine/search_queue.h"
#include "transforms/pipeline.h"

// Which words of a sentence the words of its translation come from, by a model's attention.
namespace onmt {

// Has the model read each translation as if it wrote it. One thread calls it.
//
// Unless it is told where to look, it first finds the heads that align best. The model reads a few
// lists of names and numbers, which are the same in most languages, beside shuffled copies, and the
// heads that look at the right word win. The lists are fixed, so a model always gets the same
// heads.
class WordAligner {
 public:
  // The arguments that are references outlive this object.
  WordAligner(const Model& model, const Vocabularies& vocabularies, Pipeline& pipeline,
              SearchQueue& queue, std::optional<AttentionView> view);

  // A result is empty if the model has no attention to a source, or the pair is too large for the
  // memory.
  std::vector<WordAttention> attend(std::span<const BothSides<WordedText>> pairs);

 private:
  struct Head {
    AttentionView view;
    // It is read in the step that takes a token as input, and not in the one that predicts it. The
    // lower layers align best so (Chen et al., 2020).
    bool is_shifted = false;
    float weight = 1;
  };
  // The tokens of word i are those from edge i to edge i + 1. A word may have none of its own.
  using Edges = std::vector<std::size_t>;
  // Gets a pair's index, a head's index, and the head's attention for that pair.
  using Take = std::function<void(std::size_t, std::size_t, const WordAttention&)>;

  Tokens tokens_of(Side side, std::string_view text);
  Edges find_edges(Side side, const WordedText& sentence, std::size_t tokens);
  void read(std::span<const BothSides<WordedText>> pairs, std::span<const Head> heads,
            const Take& take);
  void choose_heads();

  const Model& model_;
  const Vocabularies& vocabularies_;
  Pipeline& pipeline_;
  SearchQueue& queue_;
  BothSides<std::size_t> tokens_before_;  // That the pipeline puts around every text.
  BothSides<std::size_t> tokens_after_;
  std::vector<Head> heads_;  // Empty until they are chosen.
};

}  // namespace onmt
