#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "onmt/inference/search/sentence_shortlists.h"
#include "onmt/model/model.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/workspace.h"

// The scores of next tokens, from one model or an ensemble.
namespace onmt {

struct NextScores {
  at::Tensor values;            // [hypotheses, vocabulary]. The caller may change them.
  bool are_normalized = false;  // The values are log-probabilities, and not logits.
  // As in DecodedStep, contiguous and on the CPU. The coverage penalty reads the first.
  std::vector<at::Tensor> attention;
};

// A model as search sees it, which tests can replace by a table. The calls are those of Decoding.
class NextTokenModel {
 public:
  virtual ~NextTokenModel() = default;

  [[nodiscard]] virtual bool takes_sentences_midway() const = 0;
  virtual void add(const Sequences& source) = 0;
  // Tells it the job of each sentence that it is given, in order.
  virtual void expect(const SearchJob& /*job*/) {}
  virtual NextScores advance(const NextTokens& next) = 0;
  // Advances and fills `best` as ops::best_tokens does, which a model may do without ever holding
  // all scores. Returns the attention.
  virtual std::vector<at::Tensor> advance_to_best(const NextTokens& next,
                                                  std::span<const ops::TokenRule> rules,
                                                  std::span<ops::ScoredToken> best) {
    NextScores scores = advance(next);
    ops::best_tokens(scores.values, scores.are_normalized, rules, best);
    return std::move(scores.attention);
  }
};

// One model of an ensemble.
struct Member {
  const Model* model = nullptr;
  std::vector<AttentionView> views;  // The attention to return; equally many for each member.
  // It is the only member, all tokens are forced, and their scores are not wanted: each gets 0.
  bool only_attends = false;
};

// Lets search drive one model, or several with the same vocabularies. Their attention is averaged,
// and so are their log-probabilities or their probabilities. It holds the caches of one batch, so
// each thread needs its own; the models may be shared.
class ModelDecoder final : public NextTokenModel {
 public:
  // The models outlive this object.
  explicit ModelDecoder(std::vector<Member> members, bool averages_probabilities = false);

  [[nodiscard]] bool takes_sentences_midway() const override;
  void add(const Sequences& source) override;
  void expect(const SearchJob& job) override;
  NextScores advance(const NextTokens& next) override;
  std::vector<at::Tensor> advance_to_best(const NextTokens& next,
                                          std::span<const ops::TokenRule> rules,
                                          std::span<ops::ScoredToken> best) override;

 private:
  DecodedStep decode_member(std::size_t index, const NextTokens& next);
  NextScores advance_member(std::size_t index, const NextTokens& next);

  std::vector<Member> members_;
  bool averages_probabilities_;
  std::vector<std::unique_ptr<Decoding>> decodings_;
  std::optional<SentenceShortlists> shortlists_;  // Only for one model that has a shortlist.
  Workspace workspace_;
};

}  // namespace onmt
