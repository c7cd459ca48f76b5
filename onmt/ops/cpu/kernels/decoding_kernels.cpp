#include "onmt/ops/cpu/kernels/kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "onmt/runtime/allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/kernels/decoding_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<float, 4> kFour;
using Four = std::array<Floats, 4>;

// Adds the blocks of four lanes in a vector to each other.
template <class Tag>
HWY_INLINE auto add_blocks(Tag /*tag*/, hn::Vec<Tag> values) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return values;
  } else {
    constexpr hn::Half<Tag> kHalf;
    return add_blocks(kHalf, hn::Add(hn::LowerHalf(kHalf, values), hn::UpperHalf(kHalf, values)));
  }
}

// The sum of each vector, in less than half the shuffles of four separate sums.
HWY_INLINE auto sums_of(const Four& vectors) {
  constexpr hn::ScalableTag<std::uint64_t> kPairs;
  const auto merge = [&](std::size_t at) ONMT_INLINE_LAMBDA {
    return hn::BitCast(kPairs, hn::Add(hn::InterleaveLower(kFloats, vectors[at], vectors[at + 1]),
                                       hn::InterleaveUpper(kFloats, vectors[at], vectors[at + 1])));
  };
  const auto first = merge(0);
  const auto second = merge(2);
  return add_blocks(kFloats,
                    hn::Add(hn::BitCast(kFloats, hn::InterleaveLower(kPairs, first, second)),
                            hn::BitCast(kFloats, hn::InterleaveUpper(kPairs, first, second))));
}

// `scores` is padded to whole vectors.
HWY_INLINE void softmax(float* scores, std::size_t keys, float scale) {
  Floats largest = splat(scores[0]);
  for_each_span(keys, [&](Span span) ONMT_INLINE_LAMBDA {
    largest = hn::Max(largest, within(span, hn::Load(kFloats, scores + span.at), largest));
  });
  largest = hn::MaxOfLanes(kFloats, largest);
  Floats total = splat(0);
  for_each_span(keys, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats score =
        within(span, hn::Sub(hn::Load(kFloats, scores + span.at), largest), splat(0));
    const Floats term = within(span, quick_exp(hn::Mul(score, splat(scale))), splat(0));
    hn::Store(term, kFloats, scores + span.at);
    total = hn::Add(total, term);
  });
  const Floats inverse = splat(1 / sum_of(total));
  for (std::size_t at = 0; at < keys; at += kLanes)
    hn::Store(hn::Mul(hn::Load(kFloats, scores + at), inverse), kFloats, scores + at);
}

// One group's attention. A head's work is a short chain of steps that wait for each other, so each
// step is taken for all heads and queries before the next. With kIsSimple, the queries are fp32 and
// no vectors of relative positions are added to keys and values.
template <bool kIsSimple, bool kCacheIsBf16>
class GroupAttention {
 public:
  HWY_INLINE GroupAttention(const QueryKeyValue& inputs, const CachedLayout& layout,
                            const AttentionGroup& group)
      : query_(inputs.query.of_rows(group.queries)),
        key_(inputs.key),
        value_(inputs.value),
        positions_(layout.buckets == nullptr ? inputs.relative_positions : Matrix{}),
        biases_(inputs.relative_positions),
        buckets_(layout.buckets),
        rows_(std::span(layout.key_rows).subspan(group.keys.begin, group.keys.count)),
        heads_(layout.heads),
        heads_per_key_(layout.heads_per_key),
        width_(query_.columns / heads_),
        stride_(hwy::RoundUpTo(rows_.size(), kLanes)),
        scale_(layout.scale(width_)) {}

  // The floats of `scores`, which is [heads, queries, keys filled up to whole vectors].
  [[nodiscard]] std::size_t room() const { return heads_ * query_.rows * stride_; }

  // `upcoming` are rows of the cache to fetch meanwhile.
  HWY_INLINE void run(const Matrix& output, float* scores,
                      std::span<const std::int32_t> upcoming) const {
    // Rows lie scattered, so the processor cannot foresee them.
    const auto fetch = [&](const Matrix& cache, std::size_t part,
                           std::size_t parts) ONMT_INLINE_LAMBDA {
      const std::size_t bytes = cache.columns * (cache.start.is_bf16 ? 2 : 4);
      for (; part < upcoming.size(); part += parts) {
        const auto* row =
            static_cast<const std::byte*>(cache.row(static_cast<std::size_t>(upcoming[part])).data);
        for (std::size_t at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(row + at, 0, 2);
      }
    };
    for (std::size_t key = 0; key < rows_.size(); key += 4) {
      fetch(key_, key / 4, hwy::DivCeil(rows_.size(), 4));
      score_four_keys(scores + key, key);
    }
    if (buckets_ != nullptr) add_biases(scores);
    for (std::size_t at = 0; at < room(); at += stride_) softmax(scores + at, rows_.size(), scale_);
    for (std::size_t head = 0; head < heads_; ++head) {
      fetch(value_, head, heads_);
      const std::size_t key_column = head / heads_per_key_ * width_;
      for (std::size_t query = 0; query < query_.rows; ++query, scores += stride_)
        mix_values(typed(output.row(query)).from(head * width_), scores, key_column, 0);
    }
  }

 private:
  static HWY_INLINE Row typed(Row row) {
    return {.data = row.data, .is_bf16 = !kIsSimple && row.is_bf16};
  }

  // A key's row of `cache`, in the head that starts at `column`.
  [[nodiscard]] HWY_INLINE Floats read(const Matrix& cache, std::size_t key, std::size_t column,
                                       Span span) const {
    const std::size_t first = (static_cast<std::size_t>(rows_[key]) * cache.stride) + column;
    const Floats values =
        load(Row{.data = cache.start.data, .is_bf16 = kCacheIsBf16}.from(first), span);
    if (kIsSimple || !positions_.exists()) return values;
    const std::size_t max_distance = positions_.rows / 2;
    return hn::Add(
        values,
        load(positions_.row(max_distance - std::min(rows_.size() - 1 - key, max_distance)), span));
  }

  // The group's one query is at its last key.
  HWY_INLINE void add_biases(float* scores) const {
    const float inverse_scale = 1 / scale_;
    for (std::size_t key = 0; key < rows_.size(); ++key) {
      const auto distance = static_cast<std::ptrdiff_t>(key + 1 - rows_.size());
      const auto* by_head = static_cast<const float*>(biases_.row(buckets_->of(distance)).data);
      for (std::size_t head = 0; head < heads_; ++head)
        scores[(head * stride_) + key] += by_head[head] * inverse_scale;
    }
  }

  // Where fewer than four keys are left, the last one is scored again.
  HWY_INLINE void score_four_keys(float* scores, std::size_t first) const {
    for (std::size_t column = 0, key_column = 0, sharer = 0; column < query_.columns;
         column += width_, ++sharer) {
      if (sharer == heads_per_key_) {
        sharer = 0;
        key_column += width_;
      }
      for (std::size_t query = 0; query < query_.rows; ++query, scores += stride_) {
        const Row from = typed(query_.start).from((query * query_.stride) + column);
        Four sums{splat(0), splat(0), splat(0), splat(0)};
        for_each_span(width_, [&](Span span) ONMT_INLINE_LAMBDA {
          const Floats values = load(from, span);
          unrolled<4>([&](std::size_t at) ONMT_INLINE_LAMBDA {
            const std::size_t key = std::min(first + at, rows_.size() - 1);
            sums[at] = hn::MulAdd(values, read(key_, key, key_column, span), sums[at]);
          });
        });
        hn::Store(sums_of(sums), kFour, scores);
      }
    }
  }

  // A head's columns from `at` on, kVectors vectors at a time while so many are left.
  template <std::size_t kVectors = 4>
  HWY_INLINE void mix_values(Row output, const float* weights, std::size_t column,
                             std::size_t at) const {
    for (; kVectors == 1 ? at < width_ : at + (kVectors * kLanes) <= width_;
         at += kVectors * kLanes) {
      const auto span = [&](std::size_t index) ONMT_INLINE_LAMBDA {
        return Span{.at = at + (index * kLanes),
                    .count = kVectors == 1 ? std::min(kLanes, width_ - at) : kLanes};
      };
      std::array<Floats, kVectors> sums;
      unrolled<kVectors>([&](std::size_t index) ONMT_INLINE_LAMBDA { sums[index] = splat(0); });
      for (std::size_t key = 0; key < rows_.size(); ++key) {
        unrolled<kVectors>([&](std::size_t index) ONMT_INLINE_LAMBDA {
          sums[index] =
              hn::MulAdd(splat(weights[key]), read(value_, key, column, span(index)), sums[index]);
        });
      }
      unrolled<kVectors>([&](std::size_t index)
                             ONMT_INLINE_LAMBDA { store(sums[index], output, span(index)); });
    }
    if constexpr (kVectors > 1) mix_values<kVectors / 2>(output, weights, column, at);
  }

  Matrix query_, key_, value_, positions_, biases_;
  const DistanceBuckets* buckets_;
  std::span<const std::int32_t> rows_;
  std::size_t heads_, heads_per_key_, width_, stride_;
  float scale_;
};

template <bool kIsSimple, bool kCacheIsBf16>
void attend_groups(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout,
                   std::span<const AttentionGroup> groups) {
  // The stack serves all but long sentences and wide beams, so that a step allocates nothing.
  HWY_ALIGN std::array<float, 8192> on_stack;
  Scratch scratch;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const auto& [queries, keys] = groups[group];
    const RowRange next = group + 1 < groups.size() ? groups[group + 1].keys : RowRange{};
    auto upcoming = std::span(layout.key_rows).subspan(next.begin, next.count);
    // Hypotheses of one sentence mostly differ only in their last tokens.
    const auto current = std::span(layout.key_rows).subspan(keys.begin, keys.count);
    upcoming = {std::ranges::mismatch(upcoming, current).in1, upcoming.end()};
    const GroupAttention<kIsSimple, kCacheIsBf16> attention(inputs, layout, groups[group]);
    const bool fits = attention.room() <= on_stack.size();
    if (!fits) scratch.reserve(attention.room());
    attention.run(output.of_rows(queries), fits ? on_stack.data() : scratch.data(), upcoming);
  }
}

void store_range(const Matrix& cache, std::span<const std::int32_t> rows, const Matrix& input,
                 std::size_t begin, std::size_t end) {
  for (std::size_t row = begin; row < end; ++row) {
    const Row from = input.row(row).from(input.columns - cache.columns);
    const Row to = cache.row(static_cast<std::size_t>(rows[row]));
    for_each_span(cache.columns,
                  [&](Span span) ONMT_INLINE_LAMBDA { store(load(from, span), to, span); });
  }
}

void attend_range(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout,
                  std::size_t begin, std::size_t end) {
  const auto groups = std::span(layout.groups).subspan(begin, end - begin);
  const bool is_simple = !inputs.query.start.is_bf16 &&
                         (!inputs.relative_positions.exists() || layout.buckets != nullptr);
  if (inputs.key.start.is_bf16) {
    (is_simple ? attend_groups<true, true> : attend_groups<false, true>)(output, inputs, layout,
                                                                         groups);
  } else {
    (is_simple ? attend_groups<true, false> : attend_groups<false, false>)(output, inputs, layout,
                                                                           groups);
  }
}

static_assert(kLanes < kCarriedFloats);

HWY_INLINE float largest_of(const float* block, std::size_t columns) {
  Floats largest = splat(kImpossible);
  Floats other = largest;
  // Two maxima take turns, so that each step need not wait for the one before.
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats next = hn::Max(other, within(span, load(block, span), other));
    other = largest;
    largest = next;
  });
  return hn::ReduceMax(kFloats, hn::Max(largest, other));
}

// Inserts the candidate into the sorted list, unless it is banned or no better than the last.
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

HWY_INLINE std::int32_t token_of(const ScoreSlice& slice, std::size_t column) {
  return slice.tokens != nullptr ? slice.tokens[column]
                                 : static_cast<std::int32_t>(slice.first_token + column);
}

// The token's place among the slice's columns from `first` on, or at least `columns`.
HWY_INLINE std::size_t place_of(const ScoreSlice& slice, std::int32_t token, std::size_t first,
                                std::size_t columns) {
  if (slice.tokens == nullptr) return static_cast<std::size_t>(token) - slice.first_token - first;
  const std::span tokens(slice.tokens + first, columns);
  return static_cast<std::size_t>(std::ranges::find(tokens, token) - tokens.begin());
}

// `block` has the scores of the slice's columns from `first` on.
HWY_INLINE void consider_block(const ScoreSlice& slice, const float* block, std::size_t first,
                               std::size_t columns, const TokenRule& rule,
                               std::span<ScoredToken> best) {
  for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats worst = splat(best.back().log_probability);
    const auto is_better = hn::Gt(within(span, load(block, span), worst), worst);
    for (std::uint64_t lanes = hn::BitsFromMask(kFloats, is_better); lanes != 0;
         lanes &= lanes - 1) {
      const std::size_t column = span.at + static_cast<std::size_t>(std::countr_zero(lanes));
      consider({token_of(slice, first + column), block[column]}, rule, best);
    }
  });
}

// A row is read from memory once. While a block is in cache, this finds its largest score, its part
// of the softmax's sum and, if that score is high enough, its candidates.
HWY_INLINE void find_in_row(const ScoreSlice& slice, std::size_t index, const TokenRule& rule,
                            std::span<ScoredToken> best) {
  const Row row = slice.scores.row(index);
  auto* carried = static_cast<float*>(slice.carried.row(index).data);
  std::array<float, kBlockColumns> widened;
  const bool is_first = slice.first_token == 0;
  float largest = is_first ? std::numeric_limits<float>::lowest() : carried[kLanes];
  Floats terms =
      is_first ? splat(0) : hn::LoadU(kFloats, carried);  // Sums of exp(score - largest).
  const auto read_block = [&](std::size_t column, std::size_t columns) ONMT_INLINE_LAMBDA {
    const auto* block = static_cast<const float*>(row.from(column).data);
    if (row.is_bf16) {
      for_each_span(columns, [&](Span span) ONMT_INLINE_LAMBDA {
        store(load(row.from(column), span), widened.data(), span);
      });
      block = widened.data();
    }
    const float top = largest_of(block, columns);
    if (rule.forced < 0) {
      if (top > best.back().log_probability)
        consider_block(slice, block, column, columns, rule, best);
    } else if (const std::size_t at = place_of(slice, rule.forced, column, columns); at < columns) {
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

HWY_EXPORT(store_range);
HWY_EXPORT(attend_range);
HWY_EXPORT(find_in_rows);

void store_rows(const Matrix& cache, std::span<const std::int32_t> rows, const Matrix& input) {
  parallel_for(input.rows, input.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(store_range)(cache, rows, input, begin, end);
  });
}

void attend_cached(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout) {
  parallel_for(layout.groups.size(), 2, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(attend_range)(output, inputs, layout, begin, end);
  });
}

void find_best_tokens(const ScoreSlice& slice, std::span<const TokenRule> rules,
                      std::span<ScoredToken> best) {
  parallel_for(rules.size(), slice.scores.grain(), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(find_in_rows)(slice, rules, best, begin, end);
  });
}

}  // namespace onmt::ops::cpu
#endif
