#include "onmt/inference/search/beam.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>

#include "data/base/random.h"

namespace onmt {

std::size_t length_limit(const SearchOptions& options, std::size_t source_length) {
  if (options.max_length_ratio == 0) return options.max_length;
  const double by_ratio = (static_cast<double>(source_length) * options.max_length_ratio) + 5;
  return std::clamp(static_cast<std::size_t>(by_ratio), options.min_length + 1, options.max_length);
}

double penalized_score(const SearchOptions& options, double log_probability, std::size_t length,
                       double coverage_cost) {
  // OpenNMT-py counts the start token too.
  const auto counted =
      static_cast<double>(length + (options.beam_rule == BeamRule::opennmt ? 1 : 0));
  double divisor = options.sampling ? options.sampling->temperature : 1;
  if (options.length_penalty != LengthPenalty::none) {
    divisor *= std::pow(options.length_penalty == LengthPenalty::wu ? (5 + counted) / 6 : counted,
                        options.alpha);
  }
  return options.penalizes_stepwise ? (log_probability - coverage_cost) / divisor
                                    : (log_probability / divisor) - coverage_cost;
}

Beam::Beam(const SearchJob& job, const SpecialIds& specials)
    : job_(&job),
      options_(job.options),
      specials_(&specials),
      rules_(make_logit_rules(job, specials)),
      rules_read_tokens_(std::ranges::any_of(rules_, &LogitRule::reads_tokens)),
      limit_(job.forced.size() + length_limit(*options_, job.source.size())),
      nodes_{{.token = specials.start}},
      live_(options_->sampling && !job.is_only_scored ? options_->beam_size : 1) {
  for (std::uint32_t sample = 0; Live& live : live_) live.sample = sample++;
  candidates_.reserve(2 * kept_candidates());
  if (!job.constraints.empty()) limit_ += constraints_.emplace(job.constraints).full_progress();
}

void Beam::list_rows(std::int32_t sentence, NextTokens& next) {
  first_row_ = next.tokens.size();
  for (const Live& live : live_) {
    next.tokens.push_back(nodes_[live.node].token);
    next.sentences.push_back(sentence);
    next.parents.push_back(live.parent_row);
  }
}

void Beam::apply_rules(LogitEdits& edits) {
  if (rules_read_tokens_) tokens_.resize(length_);
  for (const Live& live : live_) {
    std::size_t node = live.node;
    for (TokenId& token : std::views::reverse(tokens_)) {
      token = nodes_[node].token;
      node = nodes_[node].previous;
    }
    edits.start_row();
    for (const auto& rule : rules_) rule->apply({.length = length_, .tokens = tokens_}, edits);
  }
}

void Beam::list_sampling_keys(std::vector<std::uint64_t>& keys) const {
  for (const Live& live : live_) keys.push_back(derive_key(job_->key, {live.sample, length_}));
}

void Beam::list_asked_tokens(std::vector<AskedToken>& asked) const {
  if (!constraints_ || length_ < job_->forced.size()) return;
  for (std::size_t row = first_row_; const Live& live : live_) {
    const auto ask = [&](TokenId token) { asked.push_back({row, {.token = token}}); };
    constraints_->for_each_helpful_token(live.state, ask);
    ++row;
  }
}

bool Beam::is_end(TokenId token) const {
  return token == specials_->end ||
         (length_ > job_->forced.size() && std::ranges::count(job_->other_ends, token) > 0);
}

void Beam::keep_best_candidates() {
  std::ranges::sort(candidates_, [](const Candidate& left, const Candidate& right) {
    return left.rank != right.rank ? left.rank > right.rank : left.number < right.number;
  });
  if (candidates_.size() < kept_candidates()) return;
  candidates_.resize(kept_candidates());
  least_rank_ = candidates_.back().rank;
}

bool Beam::offer(std::size_t parent, ops::ScoredToken choice, double penalty) {
  if (length_ < job_->given && std::isfinite(choice.log_probability)) choice.log_probability = 0;
  const double total = live_[parent].log_probability + choice.log_probability;
  if (!std::isfinite(total) || total - penalty <= least_rank_) return false;
  candidates_.push_back({.rank = total - penalty,
                         .log_probability = total,
                         .parent = parent,
                         .token = choice.token,
                         .number = offers_++});
  if (candidates_.size() == 2 * kept_candidates()) keep_best_candidates();
  return true;
}

// Keeps the best extensions, best first.
void Beam::choose_candidates(const StepScores& step, std::size_t first_weight) {
  candidates_.clear();
  least_rank_ = -HUGE_VAL;
  for (std::size_t parent = 0; parent < live_.size(); ++parent) {
    const std::size_t row = first_row_ + parent;
    const std::size_t weight = first_weight + (parent * views_ * job_->source.size());
    const double penalty =
        options_->penalizes_stepwise ? coverage_cost(live_[parent].node, weight) : 0;
    if (!is_wide() || step.rules[row].forced >= 0) {
      for (const ops::ScoredToken& choice :
           step.choices.subspan(row * step.places, choices_needed())) {
        if (!offer(parent, choice, penalty)) break;
      }
      continue;
    }
    const auto vocabulary = static_cast<std::size_t>(step.all.size(1));
    const std::span scores(step.all.data_ptr<float>() + (row * vocabulary), vocabulary);
    for (const TokenId token : step.rules[row].banned)
      scores[static_cast<std::size_t>(token)] = ops::kImpossible;
    for (TokenId token = 0; const float score : scores) offer(parent, {token++, score}, penalty);
  }
  keep_best_candidates();
}

void Beam::choose_constrained_candidates(const StepScores& step, const ConstraintTrie& trie) {
  std::vector<Candidate> all;
  const auto consider = [&](std::size_t parent, ops::ScoredToken choice) {
    const Live& live = live_[parent];
    const auto state =
        length_ <= job_->forced.size() ? live.state : trie.after(live.state, choice.token);
    if (!state || !std::isfinite(choice.log_probability) ||
        (is_end(choice.token) && !trie.has_all(live.state)))
      return;
    const double total =
        live.log_probability + (length_ <= job_->given ? 0 : choice.log_probability);
    all.push_back({total, total, parent, choice.token, all.size(), *state});
  };
  for (std::size_t parent = 0; parent < live_.size(); ++parent) {
    const std::size_t row = first_row_ + parent;
    auto best = step.choices.subspan(row * step.places, choices_needed());
    // One that would end, and may not, would only ramble on.
    if (is_end(best[0].token)) best = best.first(1);
    for (const ops::ScoredToken& choice : best) consider(parent, choice);
    for (const AskedToken& asked :
         std::ranges::equal_range(step.asked, row, {}, &AskedToken::row)) {
      if (std::ranges::count(best, asked.choice.token, &ops::ScoredToken::token) == 0)
        consider(parent, asked.choice);
    }
  }
  std::ranges::stable_sort(all, std::greater(), &Candidate::rank);
  std::vector<std::size_t> progress;
  progress.reserve(all.size());
  for (const Candidate& each : all) progress.push_back(trie.progress(each.state));
  candidates_.clear();
  for (const std::size_t index : choose_by_progress(progress, options_->beam_size))
    candidates_.push_back(all[index]);
}

void Beam::keep_attention(std::span<const at::Tensor> attention) {
  views_ = attention.size();
  for (std::size_t row = first_row_; row < first_row_ + live_.size(); ++row) {
    for (const at::Tensor& view : attention) {
      const float* first =
          view.const_data_ptr<float>() + (row * static_cast<std::size_t>(view.size(1)));
      weights_.insert(weights_.end(), first, first + job_->source.size());
    }
  }
}

// With a stopping_ratio the best extension's score is spread over the length that is expected, and
// compared with the best finished score over its own length. OpenNMT-py divides by the length twice
// if there is a length penalty too, and so does this.
bool Beam::is_done(bool has_any_ended) const {
  if (constraints_) return live_.empty() || best_ended_ >= live_[0].log_probability;
  if (options_->keeps_beam_full()) {
    if (live_.empty() || finished_.size() < options_->beam_size) return false;
    return options_->beam_rule == BeamRule::transformers_early ||
           penalized_score(*options_, live_[0].log_probability, length_, 0) <=
               finished_.back().score;
  }
  if (options_->sampling || !has_any_ended || finished_.size() < options_->wanted_hypotheses())
    return false;
  const Candidate& best = candidates_[0];
  if (options_->stopping_ratio <= 0) return is_end(best.token);
  const Node& node = nodes_[nodes_.size() - candidates_.size()];
  const double score = penalized_score(*options_, best.log_probability, length_,
                                       coverage_cost(node.previous, node.attention));
  return score / (static_cast<double>(job_->source.size()) * options_->stopping_ratio) <=
         best_per_token_;
}

void Beam::advance(const StepScores& step) {
  const std::size_t first_weight = weights_.size();
  keep_attention(step.attention);
  if (!constraints_) choose_candidates(step, first_weight);
  ++length_;
  if (constraints_) choose_constrained_candidates(step, *constraints_);
  next_live_.clear();
  for (std::size_t place = 0;
       const auto& [rank, log_probability, parent, token, number, state] : candidates_) {
    const bool ends = is_end(token) || length_ == limit_;
    const bool is_among_best = place++ < options_->beam_size;
    if (ends ? !is_among_best : next_live_.size() == options_->beam_size) continue;
    nodes_.push_back({.previous = live_[parent].node,
                      .token = token,
                      .attention = first_weight + (parent * views_ * job_->source.size())});
    if (ends) {
      finish(nodes_.size() - 1, log_probability);
    } else {
      next_live_.push_back({.node = nodes_.size() - 1,
                            .log_probability = log_probability,
                            .parent_row = static_cast<std::int32_t>(first_row_ + parent),
                            .sample = live_[parent].sample,
                            .state = state});
    }
  }
  live_.swap(next_live_);
  if (is_done(live_.size() < candidates_.size())) live_.clear();
}

std::vector<std::size_t> Beam::path_to(std::size_t node) const {
  std::vector<std::size_t> path;
  for (; node != kRoot; node = nodes_[node].previous) path.push_back(node);
  std::ranges::reverse(path);
  return path;
}

double Beam::coverage_cost(std::size_t node, std::size_t next_weight) const {
  if (options_->coverage_penalty == CoveragePenalty::none) return 0;
  const std::vector<std::size_t> path = path_to(node);
  double cost = 0;
  for (std::size_t position = 0; position < job_->source.size(); ++position) {
    // Not 0, or attention that underflows in fp32 would make every cost infinite.
    double covered = 1e-40;
    for (const std::size_t step : path) covered += weights_[nodes_[step].attention + position];
    covered += weights_[next_weight + position];
    cost += options_->coverage_penalty == CoveragePenalty::wu ? -std::log(std::min(covered, 1.0))
                                                              : std::max(covered - 1, 0.0);
  }
  return options_->beta * cost;
}

void Beam::finish(std::size_t node, double log_probability) {
  if (is_end(nodes_[node].token)) {
    best_ended_ = std::max(best_ended_, log_probability);
  } else if (constraints_ && !finished_.empty()) {
    return;  // It may lack a constraint.
  }
  const double cost = coverage_cost(nodes_[node].previous, nodes_[node].attention);
  const double score = penalized_score(*options_, log_probability, length_, cost);
  best_per_token_ = std::max(best_per_token_, score / static_cast<double>(length_ + 2));
  finished_.insert(std::ranges::upper_bound(finished_, score, std::greater(), &Finished::score),
                   {.node = node,
                    .log_probability = log_probability,
                    .coverage_cost = cost,
                    .score = score,
                    .has_ended = is_end(nodes_[node].token)});
  const std::size_t kept =
      options_->keeps_beam_full() ? options_->beam_size : options_->wanted_hypotheses();
  if (finished_.size() > kept) finished_.pop_back();
}

std::vector<Hypothesis> Beam::results() const {
  const std::size_t columns = job_->source.size();
  std::vector<Hypothesis> results;
  for (const auto& [last, log_probability, cost, score, has_ended] :
       finished_ | std::views::take(options_->wanted_hypotheses())) {
    Hypothesis hypothesis{.score = score,
                          .reached_limit = !has_ended,
                          .log_probability = log_probability,
                          .coverage_cost = cost,
                          .attention = std::vector(views_, AttentionMatrix{.columns = columns})};
    for (const std::size_t node :
         path_to(hypothesis.reached_limit ? last : nodes_[last].previous)) {
      hypothesis.tokens.push_back(nodes_[node].token);
      const float* row = weights_.data() + nodes_[node].attention;
      for (AttentionMatrix& view : hypothesis.attention) {
        view.weights.insert(view.weights.end(), row, row + columns);
        row += columns;
      }
    }
    results.push_back(std::move(hypothesis));
  }
  return results;
}

}  // namespace onmt
