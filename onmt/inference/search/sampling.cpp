#include "onmt/inference/search/sampling.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "data/base/random.h"
#include "onmt/runtime/threads.h"

namespace onmt {
namespace {

// The least probability that survives both cuts. `sorted` is working space.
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

// Negative if no token is possible.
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

}  // namespace

void sample_tokens(const NextScores& scores, std::span<const ops::TokenRule> rules,
                   std::span<const std::uint64_t> keys, const SamplingOptions& options,
                   std::span<ops::ScoredToken> drawn) {
  const at::Tensor logs =
      (scores.are_normalized ? scores.values : scores.values.log_softmax(1, at::kFloat)).cpu();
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

}  // namespace onmt
