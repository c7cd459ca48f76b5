#include "onmt/ops/cpu/cached_attention_kernels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "onmt/device/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/cached_attention_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// scores[key] += query . row_of(key), over `width` columns. Four keys share each load of the query;
// `scores` has room for the three that may be too many.
template <class RowOf>
HWY_INLINE void add_scores(float* scores, std::size_t keys, Row query, std::size_t width,
                           const RowOf& row_of) {
  for (std::size_t key = 0; key < keys; key += 4) {
    const auto row0 = row_of(key);
    const auto row1 = row_of(std::min(key + 1, keys - 1));
    const auto row2 = row_of(std::min(key + 2, keys - 1));
    const auto row3 = row_of(std::min(key + 3, keys - 1));
    // NOLINTNEXTLINE(readability-isolate-declaration): they are one tile of sums.
    Floats sum0 = splat(0), sum1 = sum0, sum2 = sum0, sum3 = sum0;
    for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats values = load(query, span);
      sum0 = hn::MulAdd(values, load(row0, span), sum0);
      sum1 = hn::MulAdd(values, load(row1, span), sum1);
      sum2 = hn::MulAdd(values, load(row2, span), sum2);
      sum3 = hn::MulAdd(values, load(row3, span), sum3);
    });
    scores[key] += sum_of(sum0);
    scores[key + 1] += sum_of(sum1);
    scores[key + 2] += sum_of(sum2);
    scores[key + 3] += sum_of(sum3);
  }
}

// sums += weights[key] * row_of(key), over all keys.
template <class RowOf>
HWY_INLINE void add_weighted(float* sums, std::size_t width, const float* weights, std::size_t keys,
                             const RowOf& row_of) {
  const std::size_t lanes = hn::Lanes(kFloats);
  std::size_t at = 0;
  for (; at + (4 * lanes) <= width; at += 4 * lanes) {
    const auto span = [&](std::size_t index) { return Span{at + (index * lanes), lanes}; };
    // NOLINTBEGIN(readability-isolate-declaration): they are one tile of sums.
    Floats sum0 = load(sums, span(0)), sum1 = load(sums, span(1));
    Floats sum2 = load(sums, span(2)), sum3 = load(sums, span(3));
    // NOLINTEND(readability-isolate-declaration)
    for (std::size_t key = 0; key < keys; ++key) {
      const auto row = row_of(key);
      sum0 = hn::MulAdd(splat(weights[key]), load(row, span(0)), sum0);
      sum1 = hn::MulAdd(splat(weights[key]), load(row, span(1)), sum1);
      sum2 = hn::MulAdd(splat(weights[key]), load(row, span(2)), sum2);
      sum3 = hn::MulAdd(splat(weights[key]), load(row, span(3)), sum3);
    }
    store(sum0, sums, span(0));
    store(sum1, sums, span(1));
    store(sum2, sums, span(2));
    store(sum3, sums, span(3));
  }
  for (; at < width; at += lanes) {
    const Span span{.at = at, .count = std::min(lanes, width - at)};
    Floats sum = load(sums, span);
    for (std::size_t key = 0; key < keys; ++key)
      sum = hn::MulAdd(splat(weights[key]), load(row_of(key), span), sum);
    store(sum, sums, span);
  }
}

// Leaves the terms of the softmax in `scores`, which is padded to whole vectors, and returns their
// sum.
HWY_INLINE float exponentiate(float* scores, std::size_t keys, float scale) {
  Floats largest = splat(scores[0]);
  for_each_span(keys, [&](Span span) ONMT_INLINE_LAMBDA {
    largest = hn::Max(largest, within(span, hn::Load(kFloats, scores + span.at), largest));
  });
  largest = hn::MaxOfLanes(kFloats, largest);
  Floats total = splat(0);
  for_each_span(keys, [&](Span span) ONMT_INLINE_LAMBDA {
    const Floats score = hn::Sub(hn::Load(kFloats, scores + span.at), largest);
    const Floats term = within(span, quick_exp(hn::Mul(score, splat(scale))), splat(0));
    hn::Store(term, kFloats, scores + span.at);
    total = hn::Add(total, term);
  });
  return sum_of(total);
}

// Rows lie scattered, so the processor cannot foresee them.
HWY_INLINE void prefetch_head(const QueryKeyValue& inputs, std::span<const std::int32_t> rows,
                              std::size_t column, std::size_t width) {
  constexpr std::size_t kLineBytes = 64;
  const std::size_t element = inputs.key.start.is_bf16 ? 2 : 4;
  const auto* keys = static_cast<const std::byte*>(inputs.key.start.from(column).data);
  const auto* values = static_cast<const std::byte*>(inputs.value.start.from(column).data);
  for (const std::int32_t row : rows) {
    const std::size_t first = static_cast<std::size_t>(row) * inputs.key.stride * element;
    for (std::size_t at = first; at < first + (width * element); at += kLineBytes) {
      __builtin_prefetch(keys + at, 0, 2);
      __builtin_prefetch(values + at, 0, 2);
    }
  }
}

// `typed` turns a Row of the cache into what `load` takes, so that fp32 needs no test of its type.
template <class Typed>
void attend_groups(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout,
                   std::span<const AttentionGroup> groups, const Typed& typed) {
  const std::size_t width = inputs.query.columns / layout.heads;
  const std::size_t filled_width = hwy::RoundUpTo(width, hn::Lanes(kFloats));
  const float scale = 1 / std::sqrt(static_cast<float>(width));
  const std::size_t farthest = inputs.distances.rows / 2;
  // It serves all but very long sentences, so that a step allocates nothing.
  HWY_ALIGN std::array<float, 1024> on_stack;
  Scratch scratch;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const auto& [queries, keys] = groups[group];
    const RowRange next = group + 1 < groups.size() ? groups[group + 1].keys : RowRange{};
    auto upcoming = std::span(layout.key_rows).subspan(next.begin, next.count);
    // Hypotheses of one sentence mostly differ only in their last tokens.
    const auto current = std::span(layout.key_rows).subspan(keys.begin, keys.count);
    upcoming = {std::ranges::mismatch(upcoming, current).in1, upcoming.end()};
    const std::size_t used = filled_width + hwy::RoundUpTo(keys.count + 3, hn::Lanes(kFloats));
    if (used > on_stack.size()) scratch.reserve(used);
    float* sums = used > on_stack.size() ? scratch.data() : on_stack.data();
    float* scores = sums + filled_width;
    const std::int32_t* key_rows = layout.key_rows.data() + keys.begin;
    const auto distance = [&](std::size_t key) ONMT_INLINE_LAMBDA {
      return inputs.distances.row(farthest - std::min(keys.count - 1 - key, farthest));
    };
    for (std::size_t column = 0; column < inputs.query.columns; column += width) {
      prefetch_head(inputs, upcoming, column, width);
      const auto rows_of = [&](const Matrix& cache) ONMT_INLINE_LAMBDA {
        return [&typed, key_rows, first = cache.start.from(column),
                stride = cache.stride](std::size_t key) ONMT_INLINE_LAMBDA {
          return typed(first, static_cast<std::size_t>(key_rows[key]) * stride);
        };
      };
      for (std::size_t row = queries.begin; row < queries.end(); ++row) {
        for_each_span(used, [&](Span span) ONMT_INLINE_LAMBDA { store(splat(0), sums, span); });
        const Row query = inputs.query.row(row).from(column);
        add_scores(scores, keys.count, query, width, rows_of(inputs.key));
        if (inputs.distances.exists()) add_scores(scores, keys.count, query, width, distance);
        const Floats inverse = splat(1 / exponentiate(scores, keys.count, scale));
        add_weighted(sums, width, scores, keys.count, rows_of(inputs.value));
        if (inputs.distances.exists()) add_weighted(sums, width, scores, keys.count, distance);
        const Row result = output.row(row).from(column);
        for_each_span(width, [&](Span span) ONMT_INLINE_LAMBDA {
          store(hn::Mul(load(sums, span), inverse), result, span);
        });
      }
    }
  }
}

void attend_range(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout,
                  std::size_t begin, std::size_t end) {
  const auto groups = std::span(layout.groups).subspan(begin, end - begin);
  if (inputs.key.start.is_bf16) {
    attend_groups(output, inputs, layout, groups,
                  [](Row first, std::size_t offset) { return first.from(offset); });
    return;
  }
  attend_groups(output, inputs, layout, groups, [](Row first, std::size_t offset) {
    return static_cast<const float*>(first.data) + offset;
  });
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(attend_range);

void attend_cached(const Matrix& output, const QueryKeyValue& inputs, const CachedLayout& layout) {
  parallel_for(layout.groups.size(), 2, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(attend_range)(output, inputs, layout, begin, end);
  });
}

}  // namespace onmt::ops::cpu
#endif
