#include "onmt/inference/search/sentence_shortlists.h"

#include <algorithm>
#include <utility>

namespace onmt {

void SentenceShortlists::add(const SearchJob& job) {
  const std::int32_t number = sentences_added_++;
  if (job.is_only_scored) return;
  std::vector<TokenId> required = job.forced;
  required.insert(required.end(), job.other_ends.begin(), job.other_ends.end());
  for (const Constraint& constraint : job.constraints) {
    for (const auto& form : constraint.forms)
      required.insert(required.end(), form.begin(), form.end());
  }
  own_tokens_[number] = shortlist_->tokens->own_tokens(job.source, std::move(required));
}

bool SentenceShortlists::start_step(const NextTokens& next) {
  step_.clear();
  std::size_t listed = 0;
  for (auto sentence = own_tokens_.begin(); sentence != own_tokens_.end();) {
    const auto rows = std::ranges::equal_range(next.sentences, sentence->first);
    if (rows.empty()) {
      sentence = own_tokens_.erase(sentence);
      continue;
    }
    step_.push_back(
        {.rows = {.begin = static_cast<std::size_t>(rows.begin() - next.sentences.begin()),
                  .count = rows.size()},
         .tokens = sentence->second});
    listed += rows.size();
    ++sentence;
  }
  return listed == next.sentences.size();
}

void SentenceShortlists::rule_out_others(const at::Tensor& logits) const {
  const auto vocabulary = static_cast<std::size_t>(logits.size(1));
  std::vector<float> kept(vocabulary);
  for (const auto& [rows, own] : step_) {
    for (std::size_t row = rows.begin; row < rows.end(); ++row) {
      float* scores = logits.data_ptr<float>() + (row * vocabulary);
      std::ranges::fill(kept, ops::kImpossible);
      for (const auto list : {shortlist_->tokens->common(), own}) {
        for (const TokenId token : list) kept[static_cast<std::size_t>(token)] = scores[token];
      }
      std::ranges::copy(kept, scores);
    }
  }
}

}  // namespace onmt
