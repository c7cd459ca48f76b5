#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "onmt/inference/search/hypothesis.h"
#include "onmt/ops/base/types.h"

// Rules that limit or discourage the next token of a hypothesis. A rule does not touch the logits
// itself. It notes its edits, so that bans can be applied by the kernel that finds the best tokens,
// without the logits ever being stored.
namespace onmt {

// The edits to the logits of one step, with a row for each live hypothesis. Its Search owns it.
class LogitEdits {
 public:
  // Forgets the last step's edits, and keeps the memory of its bans.
  void start_step();
  // The calls that follow are about the new row. Once it is forced, the others do nothing to it.
  void start_row();
  void force(TokenId token) { rows_[used_rows_ - 1].forced = token; }
  // A banned token keeps its share of the probability.
  void ban(TokenId token);
  // Positive logits of these tokens are divided by the factor, and negative ones multiplied.
  void penalize(std::span<const TokenId> tokens, double factor);

  [[nodiscard]] std::span<const ops::TokenRule> bans() const {
    return std::span(rows_).first(used_rows_);
  }
  // If so, the step must make all its logits, [rows, vocabulary], and pass them to apply_penalties.
  [[nodiscard]] bool has_penalties() const { return !penalized_.empty(); }
  void apply_penalties(const at::Tensor& logits) const;

 private:
  std::vector<ops::TokenRule> rows_;
  std::size_t used_rows_ = 0;
  std::map<double, std::vector<std::pair<std::size_t, TokenId>>> penalized_;  // Row and token.
};

// The output of a live hypothesis so far.
struct PartialOutput {
  std::size_t length = 0;
  std::span<const TokenId> tokens;  // Only filled in for a job with a rule that reads_tokens().
};

// One rule for one job. Only the thread that runs the job's search calls it.
class LogitRule {
 public:
  virtual ~LogitRule() = default;

  // Collecting a hypothesis's tokens takes time, and most rules need only its length.
  [[nodiscard]] virtual bool reads_tokens() const { return false; }
  virtual void apply(const PartialOutput& output, LogitEdits& edits) const = 0;
};

using LogitRules = std::vector<std::unique_ptr<const LogitRule>>;

// The rules that the job and its options call for, in the order in which to apply them. The job
// outlives them.
LogitRules make_logit_rules(const SearchJob& job, const SpecialIds& specials);

}  // namespace onmt
