#include "onmt/ops/cpu/attention_kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "onmt/device/block_pool.h"
#include "onmt/device/stop_signal.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onmt/ops/cpu/attention_kernels.cpp"
#include <hwy/foreach_target.h>

#include "onmt/ops/cpu/distances-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {
namespace {

// Works through one head of one group at a time, reusing its tiles.
class HeadWorker {
 public:
  HeadWorker(const QueryKeyValue& inputs, const AttentionLayout& layout, const Dropout& dropout)
      : inputs_(inputs),
        layout_(layout),
        dropout_(dropout),
        width_(inputs.query.columns / layout.heads),
        scale_(1 / std::sqrt(static_cast<float>(width_))),
        distances_(inputs.distances) {}

  [[nodiscard]] const Distances& distances() const { return distances_; }

  void forward(std::size_t task, const Matrix& output) {
    start(task);
    for (std::size_t first = 0; first < group_.queries.count; first += kQueriesPerBlock) {
      const RowRange block = find_probabilities(first);
      for (std::size_t query = 0; dropout_.is_active() && query < block.count; ++query) {
        const RowDropout dropout(dropout_, block.begin + query, head_);
        float* row = probabilities_.row(query);
        for_each_span(probabilities_.stride(), [&](Span span) ONMT_INLINE_LAMBDA {
          store(dropout.apply(load(row, span), span), row, span);
        });
      }
      multiply(result_, probabilities_, values_, width_);
      distances_.add_weighted(result_, probabilities_);
      result_.write(output, block.begin, column_);
    }
  }

  void backward(std::size_t task, const QueryKeyValue& gradients, const Matrix& output_gradient) {
    start(task);
    transposed_values_.transpose(values_);
    key_gradient_.reshape_to_zeros(group_.keys.count, width_);
    value_gradient_.reshape_to_zeros(group_.keys.count, width_);
    for (std::size_t first = 0; first < group_.queries.count; first += kQueriesPerBlock) {
      const RowRange block = find_probabilities(first);
      output_gradient_.read(output_gradient, block, column_, width_);
      multiply(score_gradient_, output_gradient_, transposed_values_, probabilities_.columns());
      distances_.add_products(score_gradient_, output_gradient_);
      for (std::size_t query = 0; query < block.count; ++query) {
        softmax_backward(query, RowDropout(dropout_, block.begin + query, head_));
      }
      add_transposed_product(value_gradient_, probabilities_, output_gradient_);
      add_transposed_product(key_gradient_, score_gradient_, queries_);
      multiply(result_, score_gradient_, keys_, width_);
      distances_.add_weighted(result_, score_gradient_);
      distances_.add_gradient(score_gradient_, queries_);
      distances_.add_gradient(probabilities_, output_gradient_);
      result_.write(gradients.query, block.begin, column_);
    }
    key_gradient_.write(gradients.key, group_.keys.begin, column_);
    value_gradient_.write(gradients.value, group_.keys.begin, column_);
  }

 private:
  void start(std::size_t task) {
    group_ = layout_.groups[task / layout_.heads];
    head_ = static_cast<std::uint32_t>(task % layout_.heads);
    column_ = head_ * width_;
    keys_.read(inputs_.key, group_.keys, column_, width_);
    values_.read(inputs_.value, group_.keys, column_, width_);
    transposed_keys_.transpose(keys_);
  }

  // Fills queries_ and probabilities_ for the block that starts at the group's query `first`, and
  // returns the block's rows. Keys that a query cannot see, and the padding, get probability 0.
  RowRange find_probabilities(std::size_t first) {
    throw_if_stopping();
    const RowRange block{.begin = group_.queries.begin + first,
                         .count = std::min(kQueriesPerBlock, group_.queries.count - first)};
    queries_.read(inputs_.query, block, column_, width_);
    const std::size_t keys = layout_.is_causal ? first + block.count : group_.keys.count;
    multiply(probabilities_, queries_, transposed_keys_, keys);
    distances_.start_block(group_.keys.count - group_.queries.count + first);
    distances_.add_products(probabilities_, queries_);
    for (std::size_t query = 0; query < block.count; ++query) {
      softmax(probabilities_.row(query), layout_.is_causal ? first + query + 1 : keys);
    }
    return block;
  }

  HWY_INLINE void softmax(float* row, std::size_t visible) const {
    const Floats lowest = splat(std::numeric_limits<float>::lowest());
    Floats largest = lowest;
    for_each_span(visible, [&](Span span) ONMT_INLINE_LAMBDA {
      largest = hn::Max(largest, within(span, hn::Load(kFloats, row + span.at), lowest));
    });
    largest = hn::MaxOfLanes(kFloats, largest);
    Floats total = splat(0);
    for_each_span(visible, [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats score = within(span, hn::Load(kFloats, row + span.at), largest);
      const Floats term =
          within(span, softmax_term(hn::Mul(hn::Sub(score, largest), splat(scale_))), splat(0));
      hn::Store(term, kFloats, row + span.at);
      total = hn::Add(total, term);
    });
    const Floats inverse = splat(1 / sum_of(total));
    for_each_span(probabilities_.stride(), [&](Span span) ONMT_INLINE_LAMBDA {
      store(span.at < visible ? hn::Mul(load(row, span), inverse) : splat(0), row, span);
    });
  }

  // Turns a row of score_gradient_ from the gradient of the dropped-out probabilities into that of
  // the scores, and applies dropout to the row of probabilities_.
  HWY_INLINE void softmax_backward(std::size_t query, const RowDropout& dropout) {
    float* probabilities = probabilities_.row(query);
    float* gradients = score_gradient_.row(query);
    Floats expected = splat(0);
    for_each_span(probabilities_.stride(), [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats gradient = dropout.apply(load(gradients, span), span);
      store(gradient, gradients, span);
      expected = hn::MulAdd(gradient, load(probabilities, span), expected);
    });
    expected = hn::SumOfLanes(kFloats, expected);
    for_each_span(probabilities_.stride(), [&](Span span) ONMT_INLINE_LAMBDA {
      const Floats probability = load(probabilities, span);
      const Floats excess = hn::Sub(load(gradients, span), expected);
      store(hn::Mul(hn::Mul(probability, excess), splat(scale_)), gradients, span);
      store(dropout.apply(probability, span), probabilities, span);
    });
  }

  const QueryKeyValue& inputs_;
  const AttentionLayout& layout_;
  const Dropout& dropout_;
  std::size_t width_;  // Of one head.
  float scale_;
  Distances distances_;
  AttentionGroup group_;
  std::uint32_t head_ = 0;
  std::size_t column_ = 0;
  Tile keys_, values_, key_gradient_, value_gradient_;  // [keys, width]
  Tile transposed_keys_, transposed_values_;            // [width, keys]
  Tile queries_, output_gradient_, result_;             // [block, width]
  Tile probabilities_, score_gradient_;                 // [block, keys]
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
  worker.distances().write_gradient(gradients.distances.start);
}

}  // namespace
}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onmt::ops::cpu {

HWY_EXPORT(forward_tasks);
HWY_EXPORT(backward_tasks);

std::size_t attention_scratch_bytes(std::size_t keys, std::size_t head_width,
                                    std::size_t distances) {
  const auto tile = [](std::size_t rows, std::size_t columns) {
    return BlockPool::rounded(rows * hwy::RoundUpTo(columns, 16) * sizeof(float));
  };
  const std::size_t relative = (2 * tile(distances, head_width)) + tile(head_width, distances) +
                               tile(kQueriesPerBlock, distances);
  // HeadWorker's tiles, line by line.
  return relative + (4 * tile(keys, head_width)) + (2 * tile(head_width, keys)) +
         (3 * tile(kQueriesPerBlock, head_width)) + (2 * tile(kQueriesPerBlock, keys));
}

void attend(const Matrix& output, const QueryKeyValue& inputs, const AttentionLayout& layout,
            const Dropout& dropout) {
  parallel_for(layout.groups.size() * layout.heads, 1, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(forward_tasks)(output, inputs, layout, dropout, begin, end);
  });
}

void attend_backward(const QueryKeyValue& gradients, const Matrix& output_gradient,
                     const QueryKeyValue& inputs, const AttentionLayout& layout,
                     const Dropout& dropout) {
  const std::size_t tasks = layout.groups.size() * layout.heads;
  const auto run = [&](const QueryKeyValue& results, std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(backward_tasks)(results, output_gradient, inputs, layout, dropout, begin,
                                         end);
  };
  if (!inputs.distances.exists()) {
    parallel_for(tasks, 1, [&](std::size_t begin, std::size_t end) { run(gradients, begin, end); });
    return;
  }
  const std::size_t parts = gradients.distances.rows;
  parallel_for(parts, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t part = begin; part < end; ++part) {
      QueryKeyValue results = gradients;
      results.distances.start = gradients.distances.row(part);
      run(results, tasks * part / parts, tasks * (part + 1) / parts);
    }
  });
}

}  // namespace onmt::ops::cpu
#endif
