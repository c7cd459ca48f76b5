#pragma once

#include <span>
#include <vector>

#include "onmt/inference/search/hypothesis.h"
#include "onmt/inference/search/next_token_model.h"
#include "onmt/ops/token_choice.h"
#include "onmt/inference/translate_options.h"

namespace onmt {

// The most tokens that a source of this length may get, the end token included.
std::size_t length_limit(const SearchOptions& options, std::size_t source_length);

// `length` counts the end token.
double penalized_score(const SearchOptions& options, double log_probability, std::size_t length,
                       double coverage_cost);

// The search of one sentence. Each step keeps its best `beam_size` extensions; those that end leave
// the beam, and it is done when its best extension ends and it has `n_best`. In sampling, each of
// `beam_size` hypotheses takes the token drawn for it until it ends.
class Beam {
 public:
  // All three outlive this object.
  Beam(const SearchJob& job, const SearchOptions& options, const SpecialIds& specials);

  // The live hypotheses; 0 when it is done.
  [[nodiscard]] std::size_t size() const { return live_.size(); }

  // Appends them to the rows of the next call to the model.
  void list_rows(std::int32_t sentence, NextTokens& next);
  // Of a live hypothesis. These replace what they are given.
  void write_rule(std::size_t index, ops::TokenRule& rule) const;
  void write_tokens(std::size_t index, std::vector<TokenId>& tokens) const;
  [[nodiscard]] std::uint64_t sampling_key(std::size_t index) const;

  // Takes the answer for the rows of all sentences, with `places` choices for each.
  void advance(std::span<const ops::ScoredToken> choices, std::size_t places,
               std::span<const at::Tensor> attention);

  // Up to `n_best`, best first. None if the model gave no token a finite probability.
  [[nodiscard]] std::vector<Hypothesis> results() const;

 private:
  static constexpr std::size_t kRoot = 0;

  // Hypotheses are paths in a tree, so extending one copies nothing.
  struct Node {
    std::size_t previous = kRoot;
    TokenId token = 0;
    std::size_t attention = 0;  // Where that of its prediction starts in weights_.
  };
  struct Live {
    std::size_t node = kRoot;
    double log_probability = 0;
    std::int32_t parent_row = kNoParent;
    std::uint32_t sample = 0;
  };
  struct Candidate {
    double log_probability;
    std::size_t parent;  // Among the live ones.
    TokenId token;
  };
  struct Finished {
    std::size_t node;
    double log_probability;
    double coverage_cost;
    double score;
  };

  void choose_candidates(std::span<const ops::ScoredToken> choices, std::size_t places);
  void keep_attention(std::span<const at::Tensor> attention);
  void finish(std::size_t node, double log_probability);
  [[nodiscard]] double coverage_cost(std::size_t node) const;
  [[nodiscard]] std::vector<std::size_t> path_to(std::size_t node) const;

  const SearchJob* job_;
  const SearchOptions* options_;
  const SpecialIds* specials_;
  std::size_t limit_;
  std::size_t length_ = 0;     // Of the live hypotheses.
  std::size_t first_row_ = 0;  // Of them, in the last list of rows.
  std::size_t views_ = 0;
  std::vector<Node> nodes_;
  std::vector<float> weights_;  // [rows so far, views, source tokens]
  std::vector<Live> live_;
  std::vector<Live> next_live_;
  std::vector<Candidate> candidates_;
  std::vector<Finished> finished_;  // The best so far, in order.
};

}  // namespace onmt
