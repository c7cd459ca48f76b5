#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

#include "data/vocabulary.h"
#include "onmt/recipe/translate_options.h"

namespace onmt {

// A live hypothesis: an earlier one and one more token.
struct Extension {
  std::size_t sentence = 0;
  std::int64_t parent = 0;  // Its row in the previous call; unused in the first.
  TokenId token = 0;
};

// A model, as search sees it.
class NextTokenModel {
 public:
  virtual ~NextTokenModel() = default;

  // The rows come in the order of their sentences. Returns the next token's log-probabilities,
  // [rows, vocabulary], fp32, contiguous, on the CPU. The caller may change them.
  virtual at::Tensor advance(std::span<const Extension> rows) = 0;
};

struct Hypothesis {
  std::vector<TokenId> tokens;  // Without the end token.
  double score = 0;             // Its log-probability, divided by the length penalty.
  bool reached_limit = false;   // It was cut off, and has no end token.
};

// The most tokens that a source of this length may get, the end token included.
std::size_t length_limit(const SearchOptions& options, std::size_t source_length);

// Up to `n_best` hypotheses for each sentence, and at least one, best first. Each step keeps a
// sentence's best `beam_size` extensions; those that end leave the beam, and the sentence is done
// when its best extension ends and it has that many. Sentences do not affect each other.
std::vector<std::vector<Hypothesis>> beam_search(NextTokenModel& model,
                                                 std::span<const std::size_t> source_lengths,
                                                 const SpecialIds& specials,
                                                 const SearchOptions& options);

}  // namespace onmt
