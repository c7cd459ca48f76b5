#pragma once

#include <span>
#include <vector>

#include "onmt/inference/search/beam.h"

namespace onmt {

struct SearchResult {
  const SearchJob* job = nullptr;
  std::vector<Hypothesis> hypotheses;  // Up to n_best, and at least one, best first.
};

// Sentences on their way through a model together, which come and go at any step that it allows.
// They do not affect each other. After an exception it is of no more use.
class Search {
 public:
  // All three outlive this object, and the model has had no sentences yet.
  Search(NextTokenModel& model, const SearchOptions& options, const SpecialIds& specials)
      : model_(model), options_(options), specials_(specials) {}

  // A job lives until its result has come.
  void add(std::span<const SearchJob* const> jobs);

  // Gives each live hypothesis one more token, and returns the sentences that are then done.
  std::vector<SearchResult> step();

 private:
  struct Sentence {
    const SearchJob* job;
    std::int32_t number;
    Beam beam;
  };

  // Calls visit(beam, index in it, row).
  template <class Visit>
  void for_each_row(const Visit& visit) const;
  void penalize_repeats(const at::Tensor& logits) const;
  // Runs the model, fills choices_ with `places` for each row, and returns the attention.
  std::vector<at::Tensor> choose_tokens(std::size_t places);

  NextTokenModel& model_;
  const SearchOptions& options_;
  const SpecialIds& specials_;
  std::vector<Sentence> sentences_;
  std::int32_t sentences_added_ = 0;
  // These are kept for their capacity.
  NextTokens next_;
  std::vector<ops::TokenRule> rules_;
  std::vector<std::uint64_t> keys_;
  std::vector<ops::ScoredToken> choices_;
};

}  // namespace onmt
