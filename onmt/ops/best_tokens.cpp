#include "onmt/ops/best_tokens.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <utility>

#include "onmt/runtime/upload.h"
#include "onmt/runtime/workspace.h"
#include "onmt/ops/cpu/affine.h"
#include "onmt/ops/cpu/best_token_kernels.h"
#include "onmt/ops/cpu/packed_weight.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/plain.h"

namespace onmt::ops {
namespace {

void find_plainly(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule> rules,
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

}  // namespace

void best_tokens(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule> rules,
                 std::span<ScoredToken> best) {
  std::ranges::fill(best, ScoredToken{});
  if (uses_plain_form(scores)) {
    find_plainly(scores, are_normalized, rules, best);
  } else {
    cpu::find_best_tokens({.scores = cpu::view(scores), .are_normalized = are_normalized}, rules,
                          best);
  }
}

void best_tokens(const at::Tensor& hidden, const Linear& layer, std::span<const TokenRule> rules,
                 std::span<ScoredToken> best) {
  const auto& packed = layer.weight->packed;
  if (!packed) {
    best_tokens(linear(hidden, layer), /*are_normalized=*/false, rules, best);
    return;
  }
  std::ranges::fill(best, ScoredToken{});
  const at::Tensor carried = new_matrix(hidden.size(0), cpu::kCarriedFloats);
  packed->apply_in_slices(
      hidden.contiguous(), cpu::bias_of(layer), cpu::kBlockColumns,
      [&](const cpu::Matrix& logits, std::size_t first) {
        cpu::find_best_tokens({.scores = logits,
                               .first_token = first,
                               .is_last = std::cmp_equal(first + logits.columns, packed->outputs()),
                               .carried = cpu::view(carried)},
                              rules, best);
      });
}

}  // namespace onmt::ops
