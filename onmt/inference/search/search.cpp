#include "onmt/inference/search/search.h"

#include <ATen/ops/tensor.h>

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/inference/search/sampling.h"
#include "onmt/runtime/upload.h"
#include "onmt/ops/best_tokens.h"

namespace onmt {

void Search::add(std::span<const SearchJob* const> jobs) {
  Sequences sources;
  for (const SearchJob* job : jobs) {
    sources.add(job->source);
    sentences_.push_back(
        {.job = job, .number = sentences_added_++, .beam = Beam(*job, options_, specials_)});
  }
  model_.add(sources);
}

template <class Visit>
void Search::for_each_row(const Visit& visit) const {
  std::size_t row = 0;
  for (const Sentence& sentence : sentences_) {
    for (std::size_t index = 0; index < sentence.beam.size(); ++index)
      visit(sentence.beam, index, row++);
  }
}

void Search::penalize_repeats(const at::Tensor& logits) const {
  std::vector<std::int64_t> places;
  std::vector<TokenId> tokens;
  for_each_row([&](const Beam& beam, std::size_t index, std::size_t row) {
    if (rules_[row].forced >= 0) return;
    beam.write_tokens(index, tokens);
    for (const TokenId token : tokens)
      places.push_back((static_cast<std::int64_t>(row) * logits.size(1)) + token);
  });
  if (places.empty()) return;
  // A token that came twice is given the same value twice.
  const at::Tensor where = upload(at::tensor(places), logits.device());
  const at::Tensor old = logits.view(-1).index_select(0, where);
  const double penalty = options_.repetition_penalty;
  logits.view(-1).index_copy_(0, where, old.mul(penalty).where(old.lt(0), old.div(penalty)));
}

std::vector<at::Tensor> Search::choose_tokens(std::size_t places) {
  const std::size_t rows = next_.tokens.size();
  rules_.resize(std::max(rules_.size(), rows));
  keys_.resize(rows);
  for_each_row([&](const Beam& beam, std::size_t index, std::size_t row) {
    beam.write_rule(index, rules_[row]);
    if (options_.sampling) keys_[row] = beam.sampling_key(index);
  });
  const auto rules = std::span(rules_).first(rows);
  choices_.resize(rows * places);
  const bool penalizes = options_.repetition_penalty != 1;
  if (!penalizes && !options_.sampling) return model_.advance_to_best(next_, rules, choices_);
  NextScores scores = model_.advance(next_);
  if (penalizes) penalize_repeats(scores.values);
  if (options_.sampling) {
    sample_tokens(scores, rules, keys_, *options_.sampling, choices_);
  } else {
    ops::best_tokens(scores.values, scores.are_normalized, rules, choices_);
  }
  return std::move(scores.attention);
}

std::vector<SearchResult> Search::step() {
  next_.tokens.clear();
  next_.sentences.clear();
  next_.parents.clear();
  for (Sentence& sentence : sentences_) sentence.beam.list_rows(sentence.number, next_);
  const std::size_t places = options_.sampling ? 1 : options_.beam_size;
  const std::vector<at::Tensor> attention = choose_tokens(places);
  std::vector<SearchResult> done;
  for (Sentence& sentence : sentences_) {
    sentence.beam.advance(choices_, places, attention);
    if (sentence.beam.size() > 0) continue;
    done.push_back({.job = sentence.job, .hypotheses = sentence.beam.results()});
    if (done.back().hypotheses.empty())
      throw RunError("the model gives no token a finite probability; use an earlier checkpoint");
  }
  std::erase_if(sentences_, [](const Sentence& sentence) { return sentence.beam.size() == 0; });
  return done;
}

}  // namespace onmt
