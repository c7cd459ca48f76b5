#include "onmt/inference/search/search.h"

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/random.h"

namespace onmt {
namespace {

// On the CPU.
at::Tensor log_probabilities(const NextScores& scores) {
  return (scores.are_normalized ? scores.values : scores.values.log_softmax(1, at::kFloat)).cpu();
}

}  // namespace

void Search::add(std::span<const SearchJob* const> jobs) {
  Sequences sources;
  for (const SearchJob* job : jobs) {
    sources.add(job->source);
    model_.expect(*job);
    sentences_.push_back({.number = sentences_added_++, .beam = Beam(*job, specials_)});
  }
  model_.add(sources);
}

void Search::draw_tokens(const NextScores& scores, std::size_t places) {
  std::size_t first_row = 0;
  // Neighbours that sample alike are drawn for together; usually that is the whole batch.
  for (auto sentence = sentences_.begin(); sentence != sentences_.end();) {
    const std::optional<SamplingOptions> sampling = sentence->sampling();
    std::vector<std::uint64_t> keys;
    for (; sentence != sentences_.end() && sentence->sampling() == sampling; ++sentence)
      sentence->beam.list_sampling_keys(keys);
    if (sampling) {
      const SamplingOptions& how = *sampling;
      const at::Tensor own =
          scores.values.narrow(0, static_cast<std::int64_t>(first_row), std::ssize(keys));
      std::vector<ops::ScoredToken> drawn(keys.size());
      std::vector<double> uniforms;
      uniforms.reserve(keys.size());
      for (const std::uint64_t key : keys) uniforms.push_back(Random(key).uniform());
      ops::sample_tokens(
          own, scores.are_normalized, edits_.bans().subspan(first_row, keys.size()), uniforms,
          {.top_k = how.top_k, .top_p = how.top_p, .temperature = how.temperature}, drawn);
      for (std::size_t row = 0; row < drawn.size(); ++row)
        choices_[(first_row + row) * places] = drawn[row];
    }
    first_row += keys.size();
  }
}

// A row's best token has both a logit and a log-probability, so no softmax is needed.
void Search::score_asked_tokens(const NextScores& scores, std::size_t places) {
  std::vector<std::int64_t> where;
  for (const auto& [row, choice] : asked_) {
    for (const TokenId token : {choice.token, choices_[row * places].token})
      where.push_back((static_cast<std::int64_t>(row) * scores.values.size(1)) + token);
  }
  const at::Tensor picked = scores.values.take(upload(at::tensor(where), scores.values.device()))
                                .to(at::kCPU, at::kFloat);
  const auto* logits = picked.const_data_ptr<float>();
  for (auto& [row, choice] : asked_) {
    choice.log_probability = choices_[row * places].log_probability + logits[0] - logits[1];
    logits += 2;
  }
}

StepScores Search::choose_tokens(std::size_t places) {
  const ops::UploadBatch::Use uploading(uploads_);
  ops::announce(edits_.bans());
  choices_.resize(next_.tokens.size() * places);
  StepScores step{.choices = choices_, .places = places, .rules = edits_.bans(), .asked = asked_};
  const auto samples = [](const Sentence& sentence) { return sentence.sampling().has_value(); };
  const bool any_samples = std::ranges::any_of(sentences_, samples);
  const bool any_is_wide = std::ranges::any_of(sentences_, &Beam::is_wide, &Sentence::beam);
  if (!any_samples && !any_is_wide && !edits_.has_penalties() && asked_.empty()) {
    step.attention = model_.advance_to_best(next_, edits_.bans(), choices_);
    return step;
  }
  NextScores scores = model_.advance(next_);
  edits_.apply_penalties(scores.values);
  if (!std::ranges::all_of(sentences_, samples))
    ops::best_tokens(scores.values, scores.are_normalized, edits_.bans(), choices_);
  if (!asked_.empty()) score_asked_tokens(scores, places);
  if (any_samples) draw_tokens(scores, places);
  if (any_is_wide) step.all = log_probabilities(scores);
  step.attention = std::move(scores.attention);
  return step;
}

std::vector<SearchResult> Search::step() {
  next_.tokens.clear();
  next_.sentences.clear();
  next_.parents.clear();
  edits_.start_step();
  asked_.clear();
  std::size_t places = 1;
  for (auto& [number, beam] : sentences_) {
    beam.list_rows(number, next_);
    beam.apply_rules(edits_);
    beam.list_asked_tokens(asked_);
    places = std::max(places, beam.choices_needed());
  }
  const StepScores scores = choose_tokens(places);
  std::vector<SearchResult> done;
  for (auto& [number, beam] : sentences_) {
    beam.advance(scores);
    if (beam.size() > 0) continue;
    done.push_back({.job = &beam.job(), .hypotheses = beam.results()});
    if (done.back().hypotheses.empty())
      throw RunError("the model gives no token a finite probability; use an earlier checkpoint");
  }
  std::erase_if(sentences_, [](const Sentence& sentence) { return sentence.beam.size() == 0; });
  return done;
}

}  // namespace onmt
