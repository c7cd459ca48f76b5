#include "onmt/ops/cpu/best_token_kernels.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/best_token_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// A row is read once, a block at a time; each block is then at hand for its largest score, its
// terms, and, if it can have any, its candidates.
constexpr std::size_t kBlockColumns = 256;

HWY_INLINE float largest_of(const float* block, std::size_t columns) {
  Floats largest = splat(kImpossible);
  Floats other = largest;
  // Two chains, so that neither waits for itself.
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats next = hn::Max(other, within(span, load(block, span), other));
    other = largest;
    largest = next;
  });
  return hn::ReduceMax(kFloats, hn::Max(largest, other));
}

HWY_NOINLINE void consider(ScoredToken candidate, const TokenRule& rule,
                           std::span<ScoredToken> best) {
  if (!(candidate.log_probability > best.back().log_probability) ||
      std::ranges::find(rule.banned, candidate.token) != rule.banned.end())
    return;
  std::size_t place = best.size() - 1;
  for (; place > 0 && candidate.log_probability > best[place - 1].log_probability; --place)
    best[place] = best[place - 1];
  best[place] = candidate;
}

HWY_INLINE void consider_block(const float* block, std::size_t first, std::size_t columns,
                               const TokenRule& rule, std::span<ScoredToken> best) {
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    if (hn::AllFalse(kFloats, hn::Gt(load(block, span), splat(best.back().log_probability))))
      return;
    for (std::size_t column = span.at; column < span.at + span.count; ++column)
      consider({static_cast<std::int32_t>(first + column), block[column]}, rule, best);
  });
}

void find_in_row(Row row, std::size_t vocabulary, bool are_normalized, const TokenRule& rule,
                 std::span<ScoredToken> best) {
  std::array<float, kBlockColumns> widened{};
  float largest = std::numeric_limits<float>::lowest();
  Floats terms = splat(0);  // Of exp(score - largest).
  for (std::size_t first = 0; first < vocabulary; first += kBlockColumns) {
    const std::size_t columns = std::min(kBlockColumns, vocabulary - first);
    const auto* block = static_cast<const float*>(row.from(first).data);
    if (row.is_bf16) {
      for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
        store(load(row.from(first), span), widened.data(), span);
      });
      block = widened.data();
    }
    const float top = largest_of(block, columns);
    if (rule.forced < 0) {
      if (top > best.back().log_probability) consider_block(block, first, columns, rule, best);
    } else if (const std::size_t at = static_cast<std::size_t>(rule.forced) - first; at < columns) {
      best[0] = {rule.forced, block[at]};
    }
    if (are_normalized) continue;
    if (top > largest) terms = hn::Mul(terms, quick_exp(splat(largest - top)));
    largest = std::max(largest, top);
    const Floats shift = splat(largest);
    for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
      terms = hn::Add(terms, within(span, quick_exp(hn::Sub(load(block, span), shift)), splat(0)));
    });
  }
  if (are_normalized) return;
  const float log_total = std::log(sum_of(terms));
  for (ScoredToken& each : best) each.log_probability = each.log_probability - largest - log_total;
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(find_in_row);

void find_best_tokens(const Matrix& scores, bool are_normalized, std::span<const TokenRule> rules,
                      std::span<ScoredToken> best) {
  const std::size_t places = best.size() / scores.rows;
  for_each_row(scores, [&](std::size_t row) {
    HWY_DYNAMIC_DISPATCH(find_in_row)(scores.row(row), scores.columns, are_normalized, rules[row],
                                      best.subspan(row * places, places));
  });
}

}  // namespace onmt::ops::cpu
#endif
