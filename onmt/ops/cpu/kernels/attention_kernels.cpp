#include "onmt/ops/cpu/kernels/kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "onmt/runtime/block_pool.h"
#include "onmt/runtime/long_work.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/kernels/attention_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// Adds the terms of relative positions to attention, and sums their table's gradient.
//
// Below, r(i, j) is the table's row for query i of the block and key j. `vectors` and `sums` are
// [block, head width]; `scores` and `weights` are [keys, block]. Without a table it does nothing.
class RelativePositions {
 public:
  HWY_INLINE explicit RelativePositions(const Matrix& table) : exists_(table.exists()) {
    if (!exists_) return;
    table_.read(table);
    transposed_.transpose(table_);
    gradient_.reshape_to_zeros(table.rows, table.columns);
  }

  [[nodiscard]] HWY_INLINE bool exist() const { return exists_; }

  HWY_INLINE void start_block(std::size_t first_position) { first_position_ = first_position; }

  // scores[j][i] += vectors[i] . r(i, j)
  HWY_INLINE void add_products(Tile& scores, const Tile& vectors) {
    if (!exists_) return;
    multiply(by_distance_, as_operand(vectors), transposed_);
    for (std::size_t query = 0; query < scores.columns(); ++query) {
      for (std::size_t key = 0; key < scores.rows(); ++key)
        scores.row(key)[query] += by_distance_.row(query)[table_row(query, key)];
    }
  }

  // sums[i] += weights[j][i] * r(i, j), over all j
  HWY_INLINE void add_weighted(Tile& sums, const Tile& weights) {
    if (!exists_) return;
    sum_by_distance(weights);
    add_product(sums, as_operand(by_distance_), table_);
  }

  // The gradient of r(i, j) += weights[j][i] * vectors[i]
  HWY_INLINE void add_gradient(const Tile& weights, const Tile& vectors) {
    if (!exists_) return;
    sum_by_distance(weights);
    add_product(gradient_, transposed(by_distance_), vectors);
  }

  HWY_INLINE void write_gradient(Row flat) const {
    if (exists_) gradient_.write({.start = flat, .stride = table_.columns()});
  }

 private:
  [[nodiscard]] HWY_INLINE std::size_t table_row(std::size_t query, std::size_t key) const {
    const std::size_t position = first_position_ + query;
    return std::clamp(key + (table_.rows() / 2), position, position + table_.rows() - 1) - position;
  }

  HWY_INLINE void sum_by_distance(const Tile& weights) {
    by_distance_.reshape_to_zeros(weights.columns(), table_.rows());
    for (std::size_t query = 0; query < weights.columns(); ++query) {
      for (std::size_t key = 0; key < weights.rows(); ++key)
        by_distance_.row(query)[table_row(query, key)] += weights.row(key)[query];
    }
  }

  bool exists_;
  std::size_t first_position_ = 0;
  Tile table_, gradient_;  // [2k + 1, head width]
  Tile transposed_;
  Tile by_distance_;  // [block, 2k + 1]
};

// Adds the biases of bucketed distances to attention's scores, and sums their table's gradient.
//
// `scores` is [keys, block] and not yet scaled. Along its rows the distance falls by one, so the
// biases of a block are laid out in that order, and each key reads a run of them. Without buckets
// it does nothing.
class PositionBiases {
 public:
  HWY_INLINE PositionBiases(const Matrix& table, const DistanceBuckets* buckets, float scale)
      : table_(table), buckets_(buckets), inverse_scale_(1 / scale) {
    if (buckets_ != nullptr) gradient_.reshape_to_zeros(table.rows, table.columns);
  }

  HWY_INLINE void add_to(Tile& scores, std::size_t first_position, std::size_t head) {
    if (buckets_ == nullptr) return;
    head_ = head;
    first_distance_ = static_cast<std::ptrdiff_t>(scores.rows() - 1 - first_position);
    diagonals_.reshape(1, scores.rows() + scores.columns() - 1);
    for (std::size_t at = 0; at < diagonals_.columns(); ++at)
      diagonals_.row(0)[at] =
          static_cast<const float*>(table_.row(bucket(at)).data)[head] * inverse_scale_;
    for (std::size_t key = 0; key < scores.rows(); ++key)
      add_run(scores.row(key), diagonals_.row(0) + (scores.rows() - 1 - key), scores.columns());
  }

  // For the block of the last call of add_to.
  HWY_INLINE void add_gradient(const Tile& score_gradient) {
    if (buckets_ == nullptr) return;
    diagonals_.reshape_to_zeros(1, diagonals_.columns());
    const std::size_t keys = score_gradient.rows();
    for (std::size_t key = 0; key < keys; ++key) {
      add_run(diagonals_.row(0) + (keys - 1 - key), score_gradient.row(key),
              score_gradient.columns());
    }
    for (std::size_t at = 0; at < diagonals_.columns(); ++at)
      gradient_.row(bucket(at))[head_] += diagonals_.row(0)[at] * inverse_scale_;
  }

  HWY_INLINE void write_gradient(Row flat) const {
    if (buckets_ != nullptr) gradient_.write({.start = flat, .stride = table_.columns});
  }

 private:
  static HWY_INLINE void add_run(float* sums, const float* terms, std::size_t count) {
    for_each_span(count, [&](Span span) ONMT_INLINE_LAMBDA {
      store(hn::Add(load(sums, span), load(terms, span)), sums, span);
    });
  }

  [[nodiscard]] HWY_INLINE std::size_t bucket(std::size_t diagonal) const {
    return buckets_->of(first_distance_ - static_cast<std::ptrdiff_t>(diagonal));
  }

  Matrix table_;
  const DistanceBuckets* buckets_;
  float inverse_scale_;
  std::size_t head_ = 0;
  std::ptrdiff_t first_distance_ = 0;  // From the block's first query to the last key.
  Tile diagonals_;                     // [1, keys + block - 1]
  Tile gradient_;                      // [buckets, heads]
};

// Works through one head of keys of one group at a time, reusing its tiles. The scores are
// transposed: each key is a row and each query a SIMD lane, so a softmax needs no sums across
// lanes.
class HeadWorker {
 public:
  HeadWorker(const QueryKeyValue& inputs, const AttentionLayout& layout, const Dropout& dropout)
      : inputs_(inputs),
        layout_(layout),
        dropout_(dropout),
        width_(inputs.query.columns / layout.heads),
        scale_(layout.scale(width_)),
        positions_(layout.buckets == nullptr ? inputs.relative_positions : Matrix{}),
        biases_(inputs.relative_positions, layout.buckets, scale_) {}

  // The gradient of the table of positions, of either kind, from all tasks so far.
  void write_table_gradient(Row flat) const {
    positions_.write_gradient(flat);
    biases_.write_gradient(flat);
  }

  void forward(std::size_t task, const Matrix& output) {
    start(task);
    wide_.read(key_part(inputs_.value, group_.keys));
    for_each_block([&](RowRange block) ONMT_INLINE_LAMBDA {
      if (positions_.exist()) queries_.read(part(inputs_.query, block));
      find_probabilities(block, dropout_);
      fetch_keys_ahead(inputs_.value);
      multiply(result_, transposed(probabilities_), wide_);
      positions_.add_weighted(result_, probabilities_);
      fetch_queries_ahead(output);
      result_.write(part(output, block));
    });
  }

  void backward(std::size_t task, const QueryKeyValue& gradients, const Matrix& output_gradient) {
    start(task);
    wide_.read(key_part(inputs_.key, group_.keys));
    key_gradient_.reshape_to_zeros(group_.keys.count, width_);
    value_gradient_.reshape_to_zeros(group_.keys.count, width_);
    for_each_block([&](RowRange block) ONMT_INLINE_LAMBDA {
      queries_.read(part(inputs_.query, block));
      output_gradient_.read(part(output_gradient, block));
      find_probabilities(block, no_dropout_);
      fetch_keys_ahead(inputs_.value);
      multiply_rows(score_gradient_, key_part(inputs_.value, visible_keys(block)),
                    part(output_gradient, block), packed_);
      positions_.add_products(score_gradient_, output_gradient_);
      fetch_queries_ahead(output_gradient);
      kept_.reshape(probabilities_.rows(), block.count);
      for_each_span(block.count,
                    [&](Span span) ONMT_INLINE_LAMBDA { softmax_backward(block, span); });

      fetch_keys_ahead(gradients.value);
      add_product(value_gradient_, as_operand(kept_), output_gradient_);
      fetch_keys_ahead(gradients.key);
      add_product(key_gradient_, as_operand(score_gradient_), queries_);
      fetch_queries_ahead(gradients.query);
      multiply(result_, transposed(score_gradient_), wide_);
      positions_.add_weighted(result_, score_gradient_);
      positions_.add_gradient(score_gradient_, queries_);
      positions_.add_gradient(kept_, output_gradient_);
      biases_.add_gradient(score_gradient_);
      result_.write(part(gradients.query, block));
    });
    key_gradient_.write(key_part(gradients.key, group_.keys));
    value_gradient_.write(key_part(gradients.value, group_.keys));
  }

 private:
  void start(std::size_t task) {
    const std::size_t group = task / layout_.key_heads();
    group_ = layout_.groups[group];
    key_head_ = task % layout_.key_heads();
    next_ = group + 1 < layout_.groups.size() ? layout_.groups[group + 1] : AttentionGroup{};
  }

  // Visits each block of the queries in each head that shares the task's keys.
  template <class Visit>
  HWY_INLINE void for_each_block(const Visit& visit) {
    for (std::size_t sharer = 0; sharer < layout_.heads_per_key; ++sharer) {
      head_ = static_cast<std::uint32_t>((key_head_ * layout_.heads_per_key) + sharer);
      for (std::size_t first = 0; first < group_.queries.count; first += kQueriesPerBlock)
        visit(block_from(first));
    }
  }

  // These prefetch rows of the next sentence, since a short one ends before the processor's
  // prefetcher sees a pattern. The calls are spread over a task, because few reads can be under way
  // at once.
  HWY_INLINE void fetch_queries_ahead(const Matrix& matrix) const {
    if (next_.queries.count <= kQueriesPerBlock) prefetch(part(matrix, next_.queries));
  }
  HWY_INLINE void fetch_keys_ahead(const Matrix& matrix) const {
    if (next_.keys.count <= kQueriesPerBlock) prefetch(key_part(matrix, next_.keys));
  }

  // This head's columns of those rows of the queries, and of the keys or values.
  [[nodiscard]] Matrix part(const Matrix& matrix, RowRange rows) const {
    return matrix.part(rows, {.begin = head_ * width_, .count = width_});
  }
  [[nodiscard]] Matrix key_part(const Matrix& matrix, RowRange rows) const {
    return matrix.part(rows, {.begin = key_head_ * width_, .count = width_});
  }

  [[nodiscard]] RowRange block_from(std::size_t first) const {
    throw_if_stopping();
    return {.begin = group_.queries.begin + first,
            .count = std::min(kQueriesPerBlock, group_.queries.count - first)};
  }

  // The keys that at least one query of the block can see.
  [[nodiscard]] RowRange visible_keys(RowRange block) const {
    if (!layout_.is_causal) return group_.keys;
    return {.begin = group_.keys.begin, .count = block.end() - group_.queries.begin};
  }

  // Keys that a query cannot see get probability 0.
  HWY_NOINLINE void find_probabilities(RowRange block, const Dropout& dropout) {
    const std::size_t first = block.begin - group_.queries.begin;
    fetch_queries_ahead(inputs_.query);
    multiply_rows(probabilities_, key_part(inputs_.key, visible_keys(block)),
                  part(inputs_.query, block), packed_);
    fetch_keys_ahead(inputs_.key);
    const std::size_t first_position = group_.keys.count - group_.queries.count + first;
    biases_.add_to(probabilities_, first_position, head_);
    positions_.start_block(first_position);
    positions_.add_products(probabilities_, queries_);
    if (layout_.window > 0) hide_keys_before_window(first);
    for_each_span(block.count, [&](Span span) ONMT_INLINE_LAMBDA {
      softmax(span.at, layout_.is_causal ? first + span.at : group_.keys.count,
              DropoutMask(dropout, {.at = block.begin + span.at, .count = span.count}, head_));
    });
  }

  // Their scores become so low that the softmax leaves them less than 2^-59 each.
  void hide_keys_before_window(std::size_t first_query) {
    const std::size_t queries = probabilities_.columns();
    for (std::size_t key = 0; key + layout_.window < first_query + queries; ++key) {
      const std::size_t first_blind = std::max(key + layout_.window, first_query) - first_query;
      std::fill(probabilities_.row(key) + first_blind, probabilities_.row(key) + queries, -1e30F);
    }
  }

  // For one vector of queries, whose first sees the keys up to `last_key`, and each next one more.
  HWY_INLINE void softmax(std::size_t column, std::size_t last_key, const DropoutMask& dropout) {
    const std::size_t keys = probabilities_.rows();
    const std::size_t stride = probabilities_.stride();
    float* scores = probabilities_.row(0) + column;
    const Words last_keys = hn::Iota(kWords, static_cast<std::uint32_t>(last_key));
    const auto is_hidden = [&](std::size_t key) ONMT_INLINE_LAMBDA {
      return hn::RebindMask(kFloats,
                            hn::Gt(hn::Set(kWords, static_cast<std::uint32_t>(key)), last_keys));
    };
    Floats largest = hn::Load(kFloats, scores);
    for (std::size_t key = 1; key < keys; ++key) {
      largest = hn::IfThenElse(is_hidden(key), largest,
                               hn::Max(largest, hn::Load(kFloats, scores + (key * stride))));
    }
    const Floats scale = splat(scale_);
    Floats total = splat(0);
    for (std::size_t key = 0; key < keys; ++key) {
      const Floats lead = hn::Sub(hn::Load(kFloats, scores + (key * stride)), largest);
      const Floats term = hn::IfThenZeroElse(is_hidden(key), quick_exp(hn::Mul(lead, scale)));
      hn::Store(term, kFloats, scores + (key * stride));
      total = hn::Add(total, term);
    }
    const Floats inverse = hn::Div(splat(1), total);
    for (std::size_t key = 0; key < keys; ++key) {
      const Floats probability = hn::Mul(hn::Load(kFloats, scores + (key * stride)), inverse);
      hn::Store(dropout.apply(probability, key), kFloats, scores + (key * stride));
    }
  }

  // For one vector of queries: fills kept_ with the probabilities after dropout, and turns
  // score_gradient_ from their gradient into that of the scores.
  HWY_INLINE void softmax_backward(RowRange block, Span span) {
    const DropoutMask dropout(dropout_, {.at = block.begin + span.at, .count = span.count}, head_);
    const std::size_t keys = probabilities_.rows();
    const std::size_t stride = probabilities_.stride();
    const float* probabilities = probabilities_.row(0) + span.at;
    float* kept = kept_.row(0) + span.at;
    float* gradients = score_gradient_.row(0) + span.at;
    Floats expected = splat(0);
    for (std::size_t key = 0, at = 0; key < keys; ++key, at += stride) {
      const Floats weight = dropout.apply(hn::Load(kFloats, probabilities + at), key);
      const Floats weighted = hn::Mul(weight, hn::Load(kFloats, gradients + at));
      hn::Store(weight, kFloats, kept + at);
      hn::Store(weighted, kFloats, gradients + at);
      expected = hn::Add(expected, weighted);
    }
    const Floats scale = splat(scale_);
    for (std::size_t at = 0; at < keys * stride; at += stride) {
      const Floats excess = hn::NegMulAdd(hn::Load(kFloats, probabilities + at), expected,
                                          hn::Load(kFloats, gradients + at));
      hn::Store(hn::Mul(excess, scale), kFloats, gradients + at);
    }
  }

  const QueryKeyValue& inputs_;
  const AttentionLayout& layout_;
  const Dropout& dropout_;
  const Dropout no_dropout_;
  std::size_t width_;  // Of one head.
  float scale_;
  RelativePositions positions_;
  PositionBiases biases_;
  AttentionGroup group_, next_;
  std::uint32_t head_ = 0;
  std::size_t key_head_ = 0;
  Tile wide_;                                   // [keys, width]: values; keys in the backward pass.
  Tile key_gradient_, value_gradient_;          // [keys, width]
  Tile queries_, output_gradient_, result_;     // [block, width]
  Tile probabilities_, kept_, score_gradient_;  // [keys, block]
  Tile packed_;                                 // [width, one vector]
};

void forward_tasks(const Matrix& output, const QueryKeyValue& inputs, const AttentionLayout& layout,
                   const Dropout& dropout, std::size_t begin, std::size_t end) {
  HeadWorker worker(inputs, layout, dropout);
  for (std::size_t task = begin; task < end; ++task) worker.forward(task, output);
}

void backward_tasks(const QueryKeyValue& gradients, const Matrix& output_gradient,
                    const QueryKeyValue& inputs, const AttentionLayout& layout,
                    const Dropout& dropout, std::size_t begin, std::size_t end) {
  HeadWorker worker(inputs, layout, dropout);
  for (std::size_t task = begin; task < end; ++task)
    worker.backward(task, gradients, output_gradient);
  worker.write_table_gradient(gradients.relative_positions.start);
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(forward_tasks);
HWY_EXPORT(backward_tasks);

std::size_t attention_scratch_bytes(std::size_t keys, std::size_t head_width,
                                    std::size_t relative_positions, std::size_t position_biases) {
  const auto tile = [](std::size_t rows, std::size_t columns) {
    return BlockPool::rounded(rows * hwy::RoundUpTo(columns, 16) * sizeof(float));
  };
  const std::size_t relative =
      (2 * tile(relative_positions, head_width)) + tile(head_width, relative_positions) +
      tile(kQueriesPerBlock, relative_positions) +
      (position_biases == 0 ? 0 : tile(1, keys + kQueriesPerBlock) + tile(position_biases, 1));
  // The terms follow the lines that declare HeadWorker's tiles.
  return relative + (3 * tile(keys, head_width)) + (3 * tile(kQueriesPerBlock, head_width)) +
         (3 * tile(keys, kQueriesPerBlock)) + tile(hwy::RoundUpTo(head_width, 16), 16);
}

void attend(const Matrix& output, const QueryKeyValue& inputs, const AttentionLayout& layout,
            const Dropout& dropout) {
  parallel_for(layout.groups.size() * layout.key_heads(), 1,
               [&](std::size_t begin, std::size_t end) {
                 HWY_DYNAMIC_DISPATCH(forward_tasks)(output, inputs, layout, dropout, begin, end);
               });
}

void attend_backward(const QueryKeyValue& gradients, const Matrix& output_gradient,
                     const QueryKeyValue& inputs, const AttentionLayout& layout,
                     const Dropout& dropout) {
  const std::size_t tasks = layout.groups.size() * layout.key_heads();
  const auto run = [&](const QueryKeyValue& results, std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(backward_tasks)(results, output_gradient, inputs, layout, dropout, begin,
                                         end);
  };
  if (!inputs.relative_positions.exists()) {
    parallel_for(tasks, 1, [&](std::size_t begin, std::size_t end) { run(gradients, begin, end); });
    return;
  }
  const std::size_t parts = gradients.relative_positions.rows;
  parallel_for(parts, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t part = begin; part < end; ++part) {
      QueryKeyValue results = gradients;
      results.relative_positions.start = gradients.relative_positions.row(part);
      run(results, tasks * part / parts, tasks * (part + 1) / parts);
    }
  });
}

}  // namespace onmt::ops::cpu
#endif
