#include "onmt/inference/search/search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "data/base/errors.h"
#include "data/base/random.h"
#include "onmt/runtime/threads.h"

namespace onmt {
namespace {

// On the CPU.
at::Tensor log_probabilities(const NextScores& scores) {
  return (scores.are_normalized ? scores.values : scores.values.log_softmax(1, at::kFloat)).cpu();
}

// The least probability that is within both the top k and the top p. `sorted` is working space.
float least_kept(std::span<const float> probabilities, const SamplingOptions& options,
                 std::vector<float>& sorted) {
  const std::size_t most =
      options.top_k == 0 ? probabilities.size() : std::min(options.top_k, probabilities.size());
  if (most == probabilities.size() && options.top_p == 1) return 0;
  sorted.assign(probabilities.begin(), probabilities.end());
  double mass = 0;
  // The cut is mostly among the first few, so they are sorted in growing runs.
  for (std::size_t begin = 0, end = 0; begin < most; begin = end) {
    end = std::min(most, std::max<std::size_t>(8 * begin, 64));
    const auto run = std::span(sorted).subspan(begin);
    std::ranges::partial_sort(run, run.begin() + static_cast<std::ptrdiff_t>(end - begin),
                              std::greater());
    for (std::size_t rank = begin; rank < end; ++rank) {
      mass += sorted[rank];
      if (options.top_p < 1 && mass >= options.top_p) return sorted[rank];
    }
  }
  return sorted[most - 1];
}

// Draws among the tokens of at least that probability. Returns -1 if there is none.
std::int32_t draw(std::span<const float> probabilities, float least, std::uint64_t key) {
  double total = 0;
  for (const float probability : probabilities) total += probability >= least ? probability : 0;
  double left = total * Random(key).uniform();
  std::int32_t last = -1;
  for (std::size_t token = 0; token < probabilities.size() && left >= 0; ++token) {
    if (probabilities[token] < least || probabilities[token] == 0) continue;
    left -= probabilities[token];
    last = static_cast<std::int32_t>(token);
  }
  return last;
}

// Draws one token for each row of scores, with randomness from that row's key alone. The
// distribution is tempered, and then cut to the top p and to the top k with their ties. `drawn`
// gets the token's log-probability from before those changes.
void sample_tokens(const NextScores& scores, std::span<const ops::TokenRule> rules,
                   std::span<const std::uint64_t> keys, const SamplingOptions& options,
                   std::span<ops::ScoredToken> drawn) {
  const at::Tensor logs = log_probabilities(scores);
  const auto vocabulary = static_cast<std::size_t>(logs.size(1));
  const auto row_of = [&](const at::Tensor& all, std::size_t row) {
    return std::span(all.data_ptr<float>() + (row * vocabulary), vocabulary);
  };
  const at::Tensor tempered = logs.div(options.temperature);
  for (std::size_t row = 0; row < rules.size(); ++row) {
    for (const std::int32_t token : rules[row].banned)
      row_of(tempered, row)[static_cast<std::size_t>(token)] = ops::kImpossible;
  }
  const at::Tensor probabilities = tempered.softmax(1);
  parallel_for(rules.size(), 1, [&](std::size_t begin, std::size_t end) {
    std::vector<float> sorted;
    for (std::size_t row = begin; row < end; ++row) {
      const std::span<const float> own = row_of(probabilities, row);
      std::int32_t token = rules[row].forced;
      if (token < 0 && !std::isnan(own[0]))
        token = draw(own, least_kept(own, options, sorted), keys[row]);
      drawn[row] = {};
      if (token >= 0) drawn[row] = {token, row_of(logs, row)[static_cast<std::size_t>(token)]};
    }
  });
}

}  // namespace

void Search::add(std::span<const SearchJob* const> jobs) {
  Sequences sources;
  for (const SearchJob* job : jobs) {
    sources.add(job->source);
    sentences_.push_back({.number = sentences_added_++, .beam = Beam(*job, specials_)});
  }
  model_.add(sources);
}

void Search::draw_tokens(const NextScores& scores, std::size_t places) {
  std::size_t first_row = 0;
  // Neighbours that sample alike are drawn for together; usually that is the whole batch.
  for (auto sentence = sentences_.begin(); sentence != sentences_.end();) {
    const std::optional<SamplingOptions>& sampling = sentence->sampling();
    std::vector<std::uint64_t> keys;
    for (; sentence != sentences_.end() && sentence->sampling() == sampling; ++sentence)
      sentence->beam.list_sampling_keys(keys);
    if (sampling) {
      const SamplingOptions& how = *sampling;
      const at::Tensor own =
          scores.values.narrow(0, static_cast<std::int64_t>(first_row), std::ssize(keys));
      std::vector<ops::ScoredToken> drawn(keys.size());
      sample_tokens({.values = own, .are_normalized = scores.are_normalized},
                    edits_.bans().subspan(first_row, keys.size()), keys, how, drawn);
      for (std::size_t row = 0; row < drawn.size(); ++row)
        choices_[(first_row + row) * places] = drawn[row];
    }
    first_row += keys.size();
  }
}

StepScores Search::choose_tokens(std::size_t places) {
  choices_.resize(next_.tokens.size() * places);
  StepScores step{.choices = choices_, .places = places, .rules = edits_.bans()};
  const auto samples = [](const Sentence& sentence) { return sentence.sampling().has_value(); };
  const bool any_samples = std::ranges::any_of(sentences_, samples);
  const bool any_is_wide = std::ranges::any_of(sentences_, &Beam::is_wide, &Sentence::beam);
  if (!any_samples && !any_is_wide && !edits_.has_penalties()) {
    step.attention = model_.advance_to_best(next_, edits_.bans(), choices_);
    return step;
  }
  NextScores scores = model_.advance(next_);
  edits_.apply_penalties(scores.values);
  if (!std::ranges::all_of(sentences_, samples))
    ops::best_tokens(scores.values, scores.are_normalized, edits_.bans(), choices_);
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
  std::size_t places = 1;
  for (auto& [number, beam] : sentences_) {
    beam.list_rows(number, next_);
    beam.apply_rules(edits_);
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
