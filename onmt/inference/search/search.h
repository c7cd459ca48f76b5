#pragma once

#include <span>
#include <vector>

#include "onmt/inference/search/beam.h"
#include "onmt/inference/search/model_decoder.h"
#include "onmt/ops/base/uploads.h"

// Beam search and sampling for a batch of sentences, a step at a time.
namespace onmt {

struct SearchResult {
  const SearchJob* job = nullptr;
  std::vector<Hypothesis> hypotheses;  // At least one, and best first; see Beam::results.
};

// A batch of jobs, each with its own options. They join at any step at which the model allows it,
// leave when they are done, and affect each other only by rounding. One thread uses it at a time.
// After an exception it is of no more use.
class Search {
 public:
  // Both arguments outlive this object, and the model has had no sentences yet.
  Search(NextTokenModel& model, const SpecialIds& specials) : model_(model), specials_(specials) {}

  // A job must live until its result has come.
  void add(std::span<const SearchJob* const> jobs);

  // Drops a job that is not done.
  void remove(const SearchJob& job) {
    std::erase_if(sentences_, [&](const Sentence& each) { return &each.beam.job() == &job; });
  }

  // Gives each live hypothesis one more token, and returns the sentences that are then done.
  std::vector<SearchResult> step();

 private:
  struct Sentence {
    std::int32_t number;  // The sentence's number in the model's decoding state.
    Beam beam;

    [[nodiscard]] const std::optional<SamplingOptions>& sampling() const {
      return beam.job().options->sampling;
    }
  };

  // Runs the model, and fills choices_ with `places` tokens for each row.
  StepScores choose_tokens(std::size_t places);
  // Gives asked_ its log-probabilities, once choices_ has its own.
  void score_asked_tokens(const NextScores& scores, std::size_t places);
  // Puts a drawn token in the first place of each row whose job samples.
  void draw_tokens(const NextScores& scores, std::size_t places);

  NextTokenModel& model_;
  const SpecialIds& specials_;
  std::vector<Sentence> sentences_;
  std::int32_t sentences_added_ = 0;
  // These belong to one step, and are members so that the next step need not allocate them.
  NextTokens next_;
  LogitEdits edits_;
  std::vector<ops::ScoredToken> choices_;
  std::vector<AskedToken> asked_;
  ops::UploadBatch uploads_;
};

}  // namespace onmt
