#include "onmt/inference/search/logit_rules.h"

#include <ATen/ops/tensor.h>

#include <algorithm>

#include "onmt/runtime/device.h"

namespace onmt {
namespace {

// Starts the output with the job's forced tokens, and ends it there if the job only scores them.
class ForcedTokens final : public LogitRule {
 public:
  ForcedTokens(const SearchJob& job, TokenId end) : job_(&job), end_(end) {}
  void apply(const PartialOutput& output, LogitEdits& edits) const override {
    if (output.length < job_->forced.size()) {
      edits.force(job_->forced[output.length]);
    } else if (job_->is_only_scored) {
      edits.force(end_);
    }
  }

 private:
  const SearchJob* job_;
  TokenId end_;
};

// Bans a token for good, or until the output has a given length.
class BannedToken final : public LogitRule {
 public:
  explicit BannedToken(TokenId token, std::size_t until = SIZE_MAX)
      : token_(token), until_(until) {}
  void apply(const PartialOutput& output, LogitEdits& edits) const override {
    if (output.length < until_) edits.ban(token_);
  }

 private:
  TokenId token_;
  std::size_t until_;
};

// Bans each token that would complete an n-gram for the second time.
class BlockedNgrams final : public LogitRule {
 public:
  BlockedNgrams(std::size_t size, std::span<const TokenId> exempt) : size_(size), exempt_(exempt) {}
  [[nodiscard]] bool reads_tokens() const override { return true; }
  void apply(const PartialOutput& output, LogitEdits& edits) const override {
    for (std::size_t first = 0; first + size_ <= output.length; ++first) {
      const auto ngram = output.tokens.subspan(first, size_);
      if (std::ranges::equal(ngram.first(size_ - 1), output.tokens.last(size_ - 1)) &&
          std::ranges::find_first_of(ngram, exempt_) == ngram.end())
        edits.ban(ngram.back());
    }
  }

 private:
  std::size_t size_;
  std::span<const TokenId> exempt_;
};

// Penalizes each token that the output already has.
class RepetitionPenalty final : public LogitRule {
 public:
  explicit RepetitionPenalty(double factor) : factor_(factor) {}
  [[nodiscard]] bool reads_tokens() const override { return true; }
  void apply(const PartialOutput& output, LogitEdits& edits) const override {
    edits.penalize(output.tokens, factor_);
  }

 private:
  double factor_;
};

}  // namespace

LogitRules make_logit_rules(const SearchJob& job, const SpecialIds& specials) {
  const SearchOptions& options = *job.options;
  LogitRules rules;
  const auto add = [&]<class Rule>(bool is_wanted, Rule rule) {
    if (is_wanted) rules.push_back(std::make_unique<Rule>(std::move(rule)));
  };
  add(job.is_only_scored || !job.forced.empty(), ForcedTokens(job, specials.end));
  // A language model may have no token to spare for these, and gives them the id of an end.
  const auto is_end = [&](TokenId token) {
    return token == specials.end || std::ranges::count(job.other_ends, token) > 0;
  };
  add(!is_end(specials.padding), BannedToken(specials.padding));
  add(!is_end(specials.start), BannedToken(specials.start));
  add(options.min_length > 0, BannedToken(specials.end, job.forced.size() + options.min_length));
  for (const TokenId end : job.other_ends)
    add(options.min_length > 0, BannedToken(end, job.forced.size() + options.min_length));
  add(options.bans_unknown && !is_end(specials.unknown), BannedToken(specials.unknown));
  add(options.blocked_ngram > 0, BlockedNgrams(options.blocked_ngram, options.unblocked_tokens));
  add(options.repetition_penalty != 1, RepetitionPenalty(options.repetition_penalty));
  return rules;
}

void LogitEdits::start_step() {
  used_rows_ = 0;
  penalized_.clear();
}

void LogitEdits::start_row() {
  if (used_rows_ == rows_.size()) rows_.emplace_back();
  ops::TokenRule& row = rows_[used_rows_++];
  row.banned.clear();
  row.forced = -1;
}

void LogitEdits::ban(TokenId token) {
  if (ops::TokenRule& row = rows_[used_rows_ - 1]; row.forced < 0) row.banned.push_back(token);
}

void LogitEdits::penalize(std::span<const TokenId> tokens, double factor) {
  // The entry is made even if it stays empty, so that a job's steps all round their logits alike.
  auto& penalized = penalized_[factor];
  if (rows_[used_rows_ - 1].forced >= 0) return;
  for (const TokenId token : tokens) penalized.emplace_back(used_rows_ - 1, token);
}

void LogitEdits::apply_penalties(const at::Tensor& logits) const {
  for (const auto& [factor, penalized] : penalized_) {
    if (penalized.empty()) continue;
    std::vector<std::int64_t> places;
    places.reserve(penalized.size());
    for (const auto& [row, token] : penalized)
      places.push_back((static_cast<std::int64_t>(row) * logits.size(1)) + token);
    // A token that is listed twice is given the same value twice, and so is penalized once.
    const at::Tensor where = upload(at::tensor(places), logits.device());
    const at::Tensor old = logits.view(-1).index_select(0, where);
    logits.view(-1).index_copy_(0, where, old.mul(factor).where(old.lt(0), old.div(factor)));
  }
}

}  // namespace onmt
