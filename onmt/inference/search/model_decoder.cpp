#include "onmt/inference/search/model_decoder.h"

#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "onmt/ops/ops.h"

namespace onmt {

ModelDecoder::ModelDecoder(std::vector<Member> members, bool averages_probabilities)
    : members_(std::move(members)), averages_probabilities_(averages_probabilities) {
  for (const Member& member : members_) decodings_.push_back(member.model->start_decoding());
  if (const OutputShortlist* shortlist = members_[0].model->shortlist();
      shortlist != nullptr && members_.size() == 1)
    shortlists_.emplace(*shortlist);
}

void ModelDecoder::expect(const SearchJob& job) {
  if (shortlists_) shortlists_->add(job);
}

bool ModelDecoder::takes_sentences_midway() const {
  return std::ranges::all_of(decodings_, &Decoding::takes_sentences_midway);
}

void ModelDecoder::add(const Sequences& source) {
  const c10::NoGradGuard no_gradients;
  workspace_.clear();  // The encoder may need the memory.
  for (const auto& decoding : decodings_) decoding->add(source);
}

DecodedStep ModelDecoder::decode_member(std::size_t index, const NextTokens& next) {
  const Member& member = members_[index];
  DecodedStep step = member.only_attends ? decodings_[index]->attend(next, member.views)
                                         : decodings_[index]->advance(next, member.views);
  for (at::Tensor& attention : step.attention) attention = attention.cpu().contiguous();
  return step;
}

NextScores ModelDecoder::advance_member(std::size_t index, const NextTokens& next) {
  DecodedStep step = decode_member(index, next);
  return {.values = ops::linear(step.hidden, members_[index].model->output_layer()),
          .attention = std::move(step.attention)};
}

std::vector<at::Tensor> ModelDecoder::advance_to_best(const NextTokens& next,
                                                      std::span<const ops::TokenRule> rules,
                                                      std::span<ops::ScoredToken> best) {
  const bool is_listed = shortlists_ && shortlists_->start_step(next);
  if (members_.size() > 1 || (shortlists_ && !is_listed && !members_[0].only_attends))
    return NextTokenModel::advance_to_best(next, rules, best);
  const c10::NoGradGuard no_gradients;
  const Workspace::Use use(workspace_);
  DecodedStep step = decode_member(0, next);
  if (members_[0].only_attends) {
    for (std::size_t row = 0; row < rules.size(); ++row)
      best[row * best.size() / rules.size()] = {.token = rules[row].forced, .log_probability = 0};
  } else if (shortlists_) {
    shortlists_->best_tokens(step.hidden, rules, best);
  } else {
    ops::best_tokens(step.hidden, members_[0].model->output_layer(), rules, best);
  }
  return std::move(step.attention);
}

NextScores ModelDecoder::advance(const NextTokens& next) {
  const c10::NoGradGuard no_gradients;
  NextScores all = advance_member(0, next);
  if (shortlists_) {
    shortlists_->start_step(next);
    shortlists_->rule_out_others(all.values);
  }
  if (members_.size() == 1) return all;
  all.values = all.values.log_softmax(1, at::kFloat);
  all.are_normalized = true;
  for (std::size_t index = 1; index < members_.size(); ++index) {
    const NextScores own = advance_member(index, next);
    const at::Tensor values = own.values.log_softmax(1, at::kFloat);
    all.values = averages_probabilities_ ? all.values.logaddexp(values) : all.values.add_(values);
    for (std::size_t view = 0; view < all.attention.size(); ++view) {
      // An RNN's attention stays as wide as its longest source, even after that one is done.
      const std::int64_t width = std::min(all.attention[view].size(1), own.attention[view].size(1));
      all.attention[view] =
          all.attention[view].narrow(1, 0, width).add(own.attention[view].narrow(1, 0, width));
    }
  }
  const auto count = static_cast<double>(members_.size());
  all.values = averages_probabilities_ ? all.values.sub_(std::log(count)) : all.values.div_(count);
  for (at::Tensor& attention : all.attention) attention = attention.div(count).contiguous();
  return all;
}

}  // namespace onmt
