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
  const auto counted = static_cast<double>(length + 1);
  double divisor = options.sampling ? options.sampling->temperature : 1;
  if (options.length_penalty != LengthPenalty::none) {
    divisor *= std::pow(options.length_penalty == LengthPenalty::wu ? (5 + counted) / 6 : counted,
                        options.alpha);
  }
  return (log_probability / divisor) - coverage_cost;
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

// Keeps the beam_size best extensions, best first. Ties go to the earlier parent, and then to the
// earlier choice.
void Beam::choose_candidates(std::span<const ops::ScoredToken> choices, std::size_t places) {
  candidates_.clear();
  for (std::size_t parent = 0; parent < live_.size(); ++parent) {
    for (const auto& [token, log_probability] :
         choices.subspan((first_row_ + parent) * places, choices_needed())) {
      const double total = live_[parent].log_probability + log_probability;
      const bool is_full = candidates_.size() == options_->beam_size;
      if (!std::isfinite(total) || (is_full && total <= candidates_.back().log_probability)) break;
      if (is_full) candidates_.pop_back();
      candidates_.insert(
          std::ranges::upper_bound(candidates_, total, std::greater(), &Candidate::log_probability),
          {.log_probability = total, .parent = parent, .token = token});
    }
  }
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

void Beam::advance(std::span<const ops::ScoredToken> choices, std::size_t places,
                   std::span<const at::Tensor> attention) {
  choose_candidates(choices, places);
  const std::size_t first_weight = weights_.size();
  keep_attention(attention);
  ++length_;
  next_live_.clear();
  for (const auto& [log_probability, parent, token] : candidates_) {
    nodes_.push_back({.previous = live_[parent].node,
                      .token = token,
                      .attention = first_weight + (parent * views_ * job_->source.size())});
    if (token == specials_->end || length_ == limit_) {
      finish(nodes_.size() - 1, log_probability);
    } else {
      next_live_.push_back({.node = nodes_.size() - 1,
                            .log_probability = log_probability,
                            .parent_row = static_cast<std::int32_t>(first_row_ + parent),
                            .sample = live_[parent].sample});
    }
  }
  live_.swap(next_live_);
  if (!options_->sampling && finished_.size() == options_->n_best && !candidates_.empty() &&
      candidates_[0].token == specials_->end)
    live_.clear();
}

std::vector<std::size_t> Beam::path_to(std::size_t node) const {
  std::vector<std::size_t> path;
  for (; node != kRoot; node = nodes_[node].previous) path.push_back(node);
  std::ranges::reverse(path);
  return path;
}

double Beam::coverage_cost(std::size_t node) const {
  if (options_->coverage_penalty == CoveragePenalty::none) return 0;
  const std::vector<std::size_t> path = path_to(node);
  double cost = 0;
  for (std::size_t position = 0; position < job_->source.size(); ++position) {
    // Not 0, or attention that underflows in fp32 would make every cost infinite.
    double covered = 1e-40;
    for (const std::size_t step : path) covered += weights_[nodes_[step].attention + position];
    cost += options_->coverage_penalty == CoveragePenalty::wu ? -std::log(std::min(covered, 1.0))
                                                              : std::max(covered - 1, 0.0);
  }
  return options_->beta * cost;
}

void Beam::finish(std::size_t node, double log_probability) {
  const double cost = coverage_cost(node);
  const double score = penalized_score(*options_, log_probability, length_, cost);
  finished_.insert(
      std::ranges::upper_bound(finished_, score, std::greater(), &Finished::score),
      {.node = node, .log_probability = log_probability, .coverage_cost = cost, .score = score});
  if (finished_.size() > options_->n_best) finished_.pop_back();
}

std::vector<Hypothesis> Beam::results() const {
  const std::size_t columns = job_->source.size();
  std::vector<Hypothesis> results;
  for (const auto& [last, log_probability, cost, score] : finished_) {
    Hypothesis hypothesis{.score = score,
                          .reached_limit = nodes_[last].token != specials_->end,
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
