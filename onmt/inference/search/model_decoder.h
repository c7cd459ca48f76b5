#pragma once

#include <memory>
#include <vector>

#include "onmt/inference/search/next_token_model.h"
#include "onmt/runtime/workspace.h"
#include "onmt/model/model.h"

namespace onmt {

struct Member {
  const Model* model = nullptr;
  std::vector<AttentionView> views;  // Equally many for each member.
};

// Lets search drive one model, or several with the same vocabularies. Their attention is averaged,
// and so are their log-probabilities or their probabilities.
class ModelDecoder final : public NextTokenModel {
 public:
  // The models outlive this object.
  explicit ModelDecoder(std::vector<Member> members, bool averages_probabilities = false);

  [[nodiscard]] bool takes_sentences_midway() const override;
  void add(const Sequences& source) override;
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
  Workspace workspace_;
};

}  // namespace onmt
