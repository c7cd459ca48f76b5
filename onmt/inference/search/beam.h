#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "onmt/inference/search/constraints.h"
#include "onmt/inference/search/logit_rules.h"
#include "onmt/model/model.h"

// The hypotheses of one sentence during search, and how they are ranked.
namespace onmt {

// The most tokens that a source of this length may get, the end token included.
std::size_t length_limit(const SearchOptions& options, std::size_t source_length);

inline bool is_wide_beam(const SearchOptions& options) {
  return !options.sampling && options.beam_size > 64;
}

// A token whose log-probability a beam needs, however low that is.
struct AskedToken {
  std::size_t row = 0;
  ops::ScoredToken choice;
};

// What the model says of one step, with a row for each hypothesis of all sentences.
struct StepScores {
  std::span<const ops::ScoredToken> choices;  // [rows, places], best first.
  std::size_t places = 1;
  // Only if a beam is wide: all log-probabilities, [rows, vocabulary] on the CPU, and the bans.
  at::Tensor all;
  std::span<const ops::TokenRule> rules;
  std::vector<at::Tensor> attention;
  std::span<const AskedToken> asked;  // In the order of their rows.
};

// What finished hypotheses are ranked by. `length` counts the end token.
double penalized_score(const SearchOptions& options, double log_probability, std::size_t length,
                       double coverage_cost);

// The search of one sentence. Each step keeps its best `beam_size` extensions; those that end leave
// the beam, and it is done when its best extension ends and it has wanted_hypotheses(). In
// sampling, each of `beam_size` hypotheses takes the token drawn for it until it ends. Its Search
// owns and calls it.
//
// By Transformers' rule, the next best extensions take the places of those that end. The search
// goes on until `beam_size` have ended and, unless it stops early, no live one scores better than
// they do.
//
// With constraints, a hypothesis is also extended by each token that brings it nearer to meeting
// one, choose_by_progress decides which extensions stay, and none ends before it has met all. The
// search is done when one that has ended is likelier than all that are live.
class Beam {
 public:
  // Both arguments outlive this object.
  Beam(const SearchJob& job, const SpecialIds& specials);

  [[nodiscard]] const SearchJob& job() const { return *job_; }
  // The number of live hypotheses; 0 when it is done.
  [[nodiscard]] std::size_t size() const { return live_.size(); }
  // A wide beam chooses among all scores itself. Finding beam_size tokens for each of beam_size
  // hypotheses would take quadratic time.
  [[nodiscard]] bool is_wide() const { return is_wide_beam(*options_); }
  // How many next tokens it needs to be given for each hypothesis.
  [[nodiscard]] std::size_t choices_needed() const {
    return options_->sampling || is_wide()
               ? 1
               : options_->beam_size + (options_->keeps_beam_full() ? end_tokens() : 0);
  }

  // Each of these appends one row for each live hypothesis.
  void list_rows(std::int32_t sentence, NextTokens& next);
  void apply_rules(LogitEdits& edits);
  void list_sampling_keys(std::vector<std::uint64_t>& keys) const;
  // Appends any number of tokens for each.
  void list_asked_tokens(std::vector<AskedToken>& asked) const;

  // Extends the live hypotheses. There are at least choices_needed() places.
  void advance(const StepScores& step);

  // Up to wanted_hypotheses(), best first. None if the model gave no token a finite probability.
  [[nodiscard]] std::vector<Hypothesis> results() const;

 private:
  static constexpr std::size_t kRoot = 0;

  // Hypotheses are paths in a tree, so extending one copies nothing.
  struct Node {
    std::size_t previous = kRoot;
    TokenId token = 0;
    std::size_t attention = 0;  // Where in weights_ the attention that predicted it starts.
  };
  struct Live {
    std::size_t node = kRoot;
    double log_probability = 0;
    std::int32_t parent_row = kNoParent;
    std::uint32_t sample = 0;
    ConstraintTrie::State state{};
  };
  struct Candidate {
    double rank;  // The log-probability, less any stepwise penalty.
    double log_probability;
    std::size_t parent;  // An index into live_.
    TokenId token;
    std::size_t number;  // Of equal ranks, the one that was offered first wins.
    ConstraintTrie::State state{};
  };
  struct Finished {
    std::size_t node;
    double log_probability;
    double coverage_cost;
    double score;
    bool has_ended;
  };

  void choose_candidates(const StepScores& step, std::size_t first_weight);
  // The same for a job with constraints, once length_ counts the new token.
  void choose_constrained_candidates(const StepScores& step, const ConstraintTrie& trie);
  // Returns false if the extension is too poor, as then is any poorer one of that parent.
  bool offer(std::size_t parent, ops::ScoredToken choice, double penalty);
  [[nodiscard]] std::size_t end_tokens() const { return 1 + job_->other_ends.size(); }
  // For a token of the latest step.
  [[nodiscard]] bool is_end(TokenId token) const;
  // Each live hypothesis can end by each end token, and a whole beam must be left to go on.
  [[nodiscard]] std::size_t kept_candidates() const {
    return options_->beam_size * (options_->keeps_beam_full() ? 1 + end_tokens() : 1);
  }
  void keep_best_candidates();
  [[nodiscard]] bool is_done(bool has_any_ended) const;
  void keep_attention(std::span<const at::Tensor> attention);
  void finish(std::size_t node, double log_probability);
  // For the path to that node, and then the attention that starts at `next_weight`.
  [[nodiscard]] double coverage_cost(std::size_t node, std::size_t next_weight) const;
  [[nodiscard]] std::vector<std::size_t> path_to(std::size_t node) const;

  const SearchJob* job_;
  const SearchOptions* options_;
  const SpecialIds* specials_;
  LogitRules rules_;
  bool rules_read_tokens_;
  std::optional<ConstraintTrie> constraints_;
  std::size_t limit_;
  std::size_t length_ = 0;     // All live hypotheses have this many tokens.
  std::size_t first_row_ = 0;  // Where they start among the rows of the current step.
  std::size_t views_ = 0;
  std::vector<Node> nodes_;
  std::vector<float> weights_;   // [rows so far, views, source tokens]
  std::vector<TokenId> tokens_;  // One hypothesis at a time, if a rule reads tokens.
  std::vector<Live> live_;
  std::vector<Live> next_live_;
  std::vector<Candidate> candidates_;
  std::size_t offers_ = 0;
  double least_rank_ = 0;          // A new candidate is kept only if it ranks higher.
  double best_ended_ = -HUGE_VAL;  // The highest log-probability of a hypothesis with an end token.
  double best_per_token_ = -1e10;  // The best finished score over its length, for stopping_ratio.
  std::vector<Finished> finished_;  // The best so far, in order.
};

}  // namespace onmt
