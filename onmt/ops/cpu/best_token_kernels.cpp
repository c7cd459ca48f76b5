#include "onmt/ops/cpu/best_token_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/best_token_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

static_assert(kLanes < kCarriedFloats);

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
    const Floats worst = splat(best.back().log_probability);
    const auto is_better = hn::Gt(within(span, load(block, span), worst), worst);
    for (std::uint64_t lanes = hn::BitsFromMask(kFloats, is_better); lanes != 0;
         lanes &= lanes - 1) {
      const std::size_t column = span.at + static_cast<std::size_t>(std::countr_zero(lanes));
      consider({static_cast<std::int32_t>(first + column), block[column]}, rule, best);
    }
  });
}

// A row is read once, a block at a time; each block is then at hand for its largest score, its
// terms, and, if it can have any, its candidates.
HWY_INLINE void find_in_row(const ScoreSlice& slice, std::size_t index, const TokenRule& rule,
                            std::span<ScoredToken> best) {
  const Row row = slice.scores.row(index);
  auto* carried = static_cast<float*>(slice.carried.row(index).data);
  std::array<float, kBlockColumns> widened;
  const bool is_first = slice.first_token == 0;
  float largest = is_first ? std::numeric_limits<float>::lowest() : carried[kLanes];
  Floats terms = is_first ? splat(0) : hn::LoadU(kFloats, carried);  // Of exp(score - largest).
  const auto read_block = [&](std::size_t column, std::size_t columns) ONMT_INLINE_LAMBDA {
    const auto* block = static_cast<const float*>(row.from(column).data);
    if (row.is_bf16) {
      for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
        store(load(row.from(column), span), widened.data(), span);
      });
      block = widened.data();
    }
    const std::size_t first = slice.first_token + column;
    const float top = largest_of(block, columns);
    if (rule.forced < 0) {
      if (top > best.back().log_probability) consider_block(block, first, columns, rule, best);
    } else if (const std::size_t at = static_cast<std::size_t>(rule.forced) - first; at < columns) {
      best[0] = {rule.forced, block[at]};
    }
    if (slice.are_normalized) return;
    if (top > largest) terms = hn::Mul(terms, quick_exp(splat(largest - top)));
    largest = std::max(largest, top);
    const Floats shift = splat(largest);
    for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
      terms = hn::Add(terms, within(span, quick_exp(hn::Sub(load(block, span), shift)), splat(0)));
    });
  };
  std::size_t column = 0;
  for (; column + kBlockColumns <= slice.scores.columns; column += kBlockColumns)
    read_block(column, kBlockColumns);
  if (column < slice.scores.columns) read_block(column, slice.scores.columns - column);
  if (!slice.is_last) {
    hn::StoreU(terms, kFloats, carried);
    carried[kLanes] = largest;
  } else if (!slice.are_normalized) {
    const float log_total = std::log(sum_of(terms));
    for (ScoredToken& each : best)
      each.log_probability = each.log_probability - largest - log_total;
  }
}

void find_in_rows(const ScoreSlice& slice, std::span<const TokenRule> rules,
                  std::span<ScoredToken> best, std::size_t begin, std::size_t end) {
  const std::size_t places = best.size() / rules.size();
  for (std::size_t row = begin; row < end; ++row)
    find_in_row(slice, row, rules[row], best.subspan(row * places, places));
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(find_in_rows);

void find_best_tokens(const ScoreSlice& slice, std::span<const TokenRule> rules,
                      std::span<ScoredToken> best) {
  parallel_for(rules.size(), slice.scores.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(find_in_rows)(slice, rules, best, begin, end);
  });
}

}  // namespace onmt::ops::cpu
#endif
