#include "onmt/decode/beam_search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "data/errors.h"
#include "onmt/device/threads.h"

namespace onmt {
namespace {

constexpr float kImpossible = -std::numeric_limits<float>::infinity();

struct Live {
  std::vector<TokenId> tokens;
  double log_probability = 0;
};

struct Candidate {
  double log_probability;
  std::size_t parent;  // Among its sentence's live hypotheses.
  TokenId token;
};

// `length` counts the end token. The 1 is OpenNMT-py's, for the start token.
double length_penalty(const SearchOptions& options, std::size_t length) {
  const auto counted = static_cast<double>(length + 1);
  if (options.length_penalty == LengthPenalty::none) return 1;
  return std::pow(options.length_penalty == LengthPenalty::wu ? (5 + counted) / 6 : counted,
                  options.alpha);
}

// Visits the tokens that would complete a blocked n-gram for the second time.
template <class Visit>
void for_each_repeating_token(std::span<const TokenId> tokens, const SearchOptions& options,
                              const Visit& visit) {
  const std::size_t size = options.blocked_ngram;
  for (std::size_t first = 0; size > 0 && first + size <= tokens.size(); ++first) {
    const auto run = tokens.subspan(first, size);
    if (std::ranges::equal(run.first(size - 1), tokens.last(size - 1)) &&
        std::ranges::find_first_of(run, options.unblocked_tokens) == run.end())
      visit(run.back());
  }
}

// The search of one sentence.
class Beam {
 public:
  Beam(const SearchOptions& options, const SpecialIds& specials, std::size_t limit)
      : options_(options), specials_(specials), limit_(limit) {}

  // Appends the live hypotheses to the rows of the next call to the model.
  void list_rows(std::size_t sentence, std::vector<Extension>& rows) {
    const std::size_t parents_begin = std::exchange(first_row_, rows.size());
    for (std::size_t index = 0; index < live_.size(); ++index) {
      const auto& tokens = live_[index].tokens;
      rows.push_back({.sentence = sentence,
                      .parent = static_cast<std::int64_t>(parents_begin + parents_[index]),
                      .token = tokens.empty() ? specials_.start : tokens.back()});
    }
  }

  // Takes the model's answer for the rows of all sentences.
  void advance(std::span<float> log_probabilities, std::size_t vocabulary) {
    if (live_.empty()) return;
    const std::size_t length = live_[0].tokens.size() + 1;
    const auto candidates =
        best_candidates(log_probabilities.subspan(first_row_ * vocabulary), vocabulary, length);
    std::vector<Live> next;
    parents_.clear();
    for (const auto& [log_probability, parent, token] : candidates) {
      const bool ends = token == specials_.end;
      Live extended{.tokens = live_[parent].tokens, .log_probability = log_probability};
      if (!ends) extended.tokens.push_back(token);
      if (ends || length == limit_) {
        finish({.tokens = std::move(extended.tokens),
                .score = log_probability / length_penalty(options_, length),
                .reached_limit = !ends});
      } else {
        next.push_back(std::move(extended));
        parents_.push_back(parent);
      }
    }
    live_ = std::move(next);
    if (finished_.size() == options_.n_best && !candidates.empty() &&
        candidates[0].token == specials_.end)
      live_.clear();
  }

  [[nodiscard]] const std::vector<Hypothesis>& best() const {
    if (finished_.empty())
      throw RunError("the model gives no token a finite probability; use an earlier checkpoint");
    return finished_;
  }

 private:
  // Best first; of equals, the earlier parent and the lower id.
  [[nodiscard]] std::vector<Candidate> best_candidates(std::span<float> rows,
                                                       std::size_t vocabulary,
                                                       std::size_t length) const {
    std::vector<Candidate> best;
    auto to_beat = static_cast<double>(kImpossible);
    for (std::size_t parent = 0; parent < live_.size(); ++parent) {
      const std::span<float> row = rows.subspan(parent * vocabulary, vocabulary);
      const auto ban = [&](TokenId token) { row[static_cast<std::size_t>(token)] = kImpossible; };
      ban(specials_.padding);
      if (specials_.start != specials_.end) ban(specials_.start);
      if (length <= options_.min_length) ban(specials_.end);
      if (options_.bans_unknown) ban(specials_.unknown);
      for_each_repeating_token(live_[parent].tokens, options_, ban);
      const double so_far = live_[parent].log_probability;
      for (std::size_t token = 0; token < vocabulary; ++token) {
        const double total = so_far + row[token];
        if (!(total > to_beat)) continue;
        best.insert(
            std::ranges::upper_bound(best, total, std::greater(), &Candidate::log_probability),
            {.log_probability = total, .parent = parent, .token = static_cast<TokenId>(token)});
        if (best.size() > options_.beam_size) best.pop_back();
        if (best.size() == options_.beam_size) to_beat = best.back().log_probability;
      }
    }
    return best;
  }

  void finish(Hypothesis hypothesis) {
    const auto place =
        std::ranges::upper_bound(finished_, hypothesis.score, std::greater(), &Hypothesis::score);
    finished_.insert(place, std::move(hypothesis));
    if (finished_.size() > options_.n_best) finished_.pop_back();
  }

  const SearchOptions& options_;
  const SpecialIds& specials_;
  std::size_t limit_;
  std::vector<Live> live_{Live{}};
  std::vector<std::size_t> parents_{0};  // Of each live hypothesis, among the previous ones.
  std::size_t first_row_ = 0;            // Of the live hypotheses, in the last list of rows.
  std::vector<Hypothesis> finished_;     // The best so far, in order.
};

}  // namespace

std::size_t length_limit(const SearchOptions& options, std::size_t source_length) {
  if (options.max_length_ratio == 0) return options.max_length;
  const double by_ratio = (static_cast<double>(source_length) * options.max_length_ratio) + 5;
  return std::clamp(static_cast<std::size_t>(by_ratio), options.min_length + 1, options.max_length);
}

std::vector<std::vector<Hypothesis>> beam_search(NextTokenModel& model,
                                                 std::span<const std::size_t> source_lengths,
                                                 const SpecialIds& specials,
                                                 const SearchOptions& options) {
  std::vector<Beam> beams;
  beams.reserve(source_lengths.size());
  for (const std::size_t length : source_lengths)
    beams.emplace_back(options, specials, length_limit(options, length));
  while (true) {
    std::vector<Extension> rows;
    for (std::size_t sentence = 0; sentence < beams.size(); ++sentence)
      beams[sentence].list_rows(sentence, rows);
    if (rows.empty()) break;
    const at::Tensor answer = model.advance(rows);
    const std::span log_probabilities(answer.data_ptr<float>(),
                                      static_cast<std::size_t>(answer.numel()));
    const std::size_t vocabulary = log_probabilities.size() / rows.size();
    parallel_for(beams.size(), 1, [&](std::size_t begin, std::size_t end) {
      for (std::size_t sentence = begin; sentence < end; ++sentence)
        beams[sentence].advance(log_probabilities, vocabulary);
    });
  }
  std::vector<std::vector<Hypothesis>> results;
  results.reserve(beams.size());
  for (const Beam& beam : beams) results.push_back(beam.best());
  return results;
}

}  // namespace onmt
