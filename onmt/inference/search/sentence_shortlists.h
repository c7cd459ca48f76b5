#pragma once

#include <map>
#include <span>
#include <vector>

#include "onmt/inference/search/hypothesis.h"
#include "onmt/model/model.h"
#include "onmt/model/output_shortlist.h"

// Holds each sentence of a batch to its own shortlist, so that its result does not depend on the
// other sentences.
namespace onmt {

// A sentence also allows the tokens that its job forces or requires. A job that only scores allows
// all tokens, since its score should be the model's. One ModelDecoder owns this object.
class SentenceShortlists {
 public:
  // The shortlist outlives this object.
  explicit SentenceShortlists(const OutputShortlist& shortlist) : shortlist_(&shortlist) {}

  // For each sentence that the model is given, in order.
  void add(const SearchJob& job);

  // Finds the rows of each sentence for the two calls below, and forgets the sentences that have
  // none. Returns whether all rows are held to a list.
  bool start_step(const NextTokens& next);
  // As ops::best_tokens for the output layer, if all are.
  void best_tokens(const at::Tensor& hidden, std::span<const ops::TokenRule> rules,
                   std::span<ops::ScoredToken> best) const {
    shortlist_->output.best_tokens(hidden, step_, rules, best);
  }
  // Makes the tokens that a row does not allow impossible. logits: [rows, vocabulary], fp32.
  void rule_out_others(const at::Tensor& logits) const;

 private:
  const OutputShortlist* shortlist_;
  std::int32_t sentences_added_ = 0;
  std::map<std::int32_t, std::vector<TokenId>> own_tokens_;
  std::vector<ops::cpu::ListedRows> step_;
};

}  // namespace onmt
