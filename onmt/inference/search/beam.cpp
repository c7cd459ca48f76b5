#include "onmt/inference/search/beam.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "data/base/random.h"

namespace onmt {
namespace {

// The tokens that would complete a blocked n-gram for the second time.
void ban_repeats(std::span<const TokenId> tokens, const SearchOptions& options,
                 std::vector<TokenId>& banned) {
  const std::size_t size = options.blocked_ngram;
  for (std::size_t first = 0; first + size <= tokens.size(); ++first) {
    const auto run = tokens.subspan(first, size);
    if (std::ranges::equal(run.first(size - 1), tokens.last(size - 1)) &&
        std::ranges::find_first_of(run, options.unblocked_tokens) == run.end())
      banned.push_back(run.back());
  }
}

}  // namespace

std::size_t length_limit(const SearchOptions& options, std::size_t source_length) {
  if (options.max_length_ratio == 0) return options.max_length;
  const double by_ratio = (static_cast<double>(source_length) * options.max_length_ratio) + 5;
  return std::clamp(static_cast<std::size_t>(by_ratio), options.min_length + 1, options.max_length);
}

double penalized_score(const SearchOptions& options, double log_probability, std::size_t length,
                       double coverage_cost) {
  // The 1 is OpenNMT-py's, for the start token.
  const auto counted = static_cast<double>(length + 1);
  double divisor = options.sampling ? options.sampling->temperature : 1;
  if (options.length_penalty != LengthPenalty::none) {
    divisor *= std::pow(options.length_penalty == LengthPenalty::wu ? (5 + counted) / 6 : counted,
                        options.alpha);
  }
  return (log_probability / divisor) - coverage_cost;
}

Beam::Beam(const SearchJob& job, const SearchOptions& options, const SpecialIds& specials)
    : job_(&job),
      options_(&options),
      specials_(&specials),
      limit_(job.forced.size() + length_limit(options, job.source.size())),
      nodes_{{.token = specials.start}},
      live_(options.sampling && !job.is_only_scored ? options.beam_size : 1) {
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

void Beam::write_tokens(std::size_t index, std::vector<TokenId>& tokens) const {
  tokens.resize(length_);
  auto place = tokens.rbegin();
  for (std::size_t node = live_[index].node; node != kRoot; node = nodes_[node].previous)
    *place++ = nodes_[node].token;
}

void Beam::write_rule(std::size_t index, ops::TokenRule& rule) const {
  const std::vector<TokenId>& forced = job_->forced;
  rule.banned.clear();
  if (length_ < forced.size() || job_->is_only_scored) {
    rule.forced = length_ < forced.size() ? forced[length_] : specials_->end;
    return;
  }
  rule.forced = -1;
  rule.banned.push_back(specials_->padding);
  if (specials_->start != specials_->end) rule.banned.push_back(specials_->start);
  if (length_ < forced.size() + options_->min_length) rule.banned.push_back(specials_->end);
  if (options_->bans_unknown) rule.banned.push_back(specials_->unknown);
  if (options_->blocked_ngram == 0) return;
  std::vector<TokenId> tokens;
  write_tokens(index, tokens);
  ban_repeats(tokens, *options_, rule.banned);
}

std::uint64_t Beam::sampling_key(std::size_t index) const {
  return derive_key(job_->key, {live_[index].sample, length_});
}

// Best first; of equals, the earlier parent and then the earlier choice.
void Beam::choose_candidates(std::span<const ops::ScoredToken> choices, std::size_t places) {
  candidates_.clear();
  for (std::size_t parent = 0; parent < live_.size(); ++parent) {
    for (const auto& [token, log_probability] :
         choices.subspan((first_row_ + parent) * places, places)) {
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
    // Attention too small for fp32 must not make all scores equally infinite.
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
