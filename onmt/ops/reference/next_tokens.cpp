// The reference forms of choosing next tokens: the best ones, or one at random.

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "onmt/ops/reference/backend.h"
#include "onmt/runtime/device.h"
#include "onmt/runtime/threads.h"

namespace onmt::ops::reference {
namespace {

void best_tokens(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule> rules,
                 std::span<ScoredToken> best) {
  std::vector<std::int64_t> banned;
  std::vector<std::int32_t> forced;
  for (const TokenRule& rule : rules) {
    for (const std::int32_t token : rule.banned)
      banned.push_back((std::ssize(forced) * scores.size(1)) + token);
    forced.push_back(std::max(rule.forced, 0));
  }
  const std::size_t places = best.size() / rules.size();
  const at::Tensor all = are_normalized ? scores.clone() : scores.log_softmax(1, at::kFloat);
  const at::Tensor of_forced = all.gather(1, upload(forced, all.device()).unsqueeze(1)).cpu();
  all.view(-1).index_fill_(0, upload(at::tensor(banned), all.device()), kImpossible);
  const auto [top, ids] = all.topk(std::min(static_cast<std::int64_t>(places), all.size(1)), 1);
  const at::Tensor values = top.cpu().contiguous();
  const at::Tensor tokens = ids.cpu().to(at::kInt).contiguous();
  const auto found = static_cast<std::size_t>(top.size(1));
  for (std::size_t row = 0; row < rules.size(); ++row) {
    if (rules[row].forced >= 0) {
      best[row * places] = {rules[row].forced, of_forced.const_data_ptr<float>()[row]};
      continue;
    }
    for (std::size_t place = 0; place < found; ++place) {
      best[(row * places) + place] = {tokens.const_data_ptr<std::int32_t>()[(row * found) + place],
                                      values.const_data_ptr<float>()[(row * found) + place]};
    }
  }
}

void best_output_tokens(const at::Tensor& hidden, const Linear& layer,
                        std::span<const TokenRule> rules, std::span<ScoredToken> best) {
  reference::best_tokens(reference::linear(hidden, layer), /*are_normalized=*/false, rules, best);
}

// The least probability that is within both the top k and the top p. `sorted` is working space.
float least_kept(std::span<const float> probabilities, const Sampling& options,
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
std::int32_t draw(std::span<const float> probabilities, float least, double uniform) {
  double total = 0;
  for (const float probability : probabilities) total += probability >= least ? probability : 0;
  double left = total * uniform;
  std::int32_t last = -1;
  for (std::size_t token = 0; token < probabilities.size() && left >= 0; ++token) {
    if (probabilities[token] < least || probabilities[token] == 0) continue;
    left -= probabilities[token];
    last = static_cast<std::int32_t>(token);
  }
  return last;
}

// It works on the host, whatever the scores' device.
void sample_tokens(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule> rules,
                   std::span<const double> uniforms, const Sampling& options,
                   std::span<ScoredToken> drawn) {
  const at::Tensor logs = (are_normalized ? scores : scores.log_softmax(1, at::kFloat)).cpu();
  const auto vocabulary = static_cast<std::size_t>(logs.size(1));
  const auto row_of = [&](const at::Tensor& all, std::size_t row) {
    return std::span(all.data_ptr<float>() + (row * vocabulary), vocabulary);
  };
  const at::Tensor tempered = logs.div(options.temperature);
  for (std::size_t row = 0; row < rules.size(); ++row) {
    for (const std::int32_t token : rules[row].banned)
      row_of(tempered, row)[static_cast<std::size_t>(token)] = kImpossible;
  }
  const at::Tensor probabilities = tempered.softmax(1);
  parallel_for(rules.size(), 1, [&](std::size_t begin, std::size_t end) {
    std::vector<float> sorted;
    for (std::size_t row = begin; row < end; ++row) {
      const std::span<const float> own = row_of(probabilities, row);
      std::int32_t token = rules[row].forced;
      if (token < 0 && !std::isnan(own[0]))
        token = draw(own, least_kept(own, options, sorted), uniforms[row]);
      drawn[row] = {};
      if (token >= 0) drawn[row] = {token, row_of(logs, row)[static_cast<std::size_t>(token)]};
    }
  });
}

}  // namespace

void add_next_token_ops(Backend& backend) {
  backend.best_tokens = reference::best_tokens;
  backend.best_output_tokens = reference::best_output_tokens;
  backend.sample_tokens = reference::sample_tokens;
}

}  // namespace onmt::ops::reference
