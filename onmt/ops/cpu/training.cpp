// The CPU forms of the loss, the gradient's norm, the Adam update and Muon's iteration.
//
// For the loss, each thread owns a part of the vocabulary and works through it in slices whose
// logits stay in its cache, so the threads exchange only a few numbers for each row.

#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "onmt/ops/cpu/backend.h"
#include "onmt/ops/cpu/gemm/gemm.h"
#include "onmt/ops/cpu/kernels/kernels.h"
#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/runtime/block_pool.h"

namespace onmt::ops::cpu {
namespace {

// The most logits that a thread holds are kLogitRows by kUnit * kUnitsPerSlice.
constexpr std::size_t kLogitRows = 256;
constexpr std::size_t kUnit = 64;
constexpr std::size_t kUnitsPerSlice = 8;

std::size_t parts_in(std::size_t count, std::size_t size) {
  return (count + size - 1) / size;
}

// Cuts the vocabulary into slices of whole units. A part is one thread's run of slices.
class Slices {
 public:
  explicit Slices(const LossShape& shape)
      : vocabulary_(shape.vocabulary),
        units_(parts_in(vocabulary_, kUnit)),
        parts_(std::min(shape.threads, units_)),
        per_part_(parts_in(units_, parts_ * kUnitsPerSlice)) {}

  [[nodiscard]] std::size_t parts() const { return parts_; }
  [[nodiscard]] std::size_t count() const { return parts_ * per_part_; }
  [[nodiscard]] std::size_t widest() const { return parts_in(units_, count()) * kUnit; }

  // Calls body(part, slice, its columns), with the parts on their threads.
  template <class Body>
  void for_each(const Body& body) const {
    parallel_for(parts_, 1, [&](std::size_t begin, std::size_t end) {
      for (std::size_t slice = begin * per_part_; slice < end * per_part_; ++slice) {
        body(slice / per_part_, slice,
             RowRange{.begin = start(slice), .count = start(slice + 1) - start(slice)});
      }
    });
  }

  [[nodiscard]] bool starts_part(std::size_t slice) const { return slice % per_part_ == 0; }

 private:
  [[nodiscard]] std::size_t start(std::size_t slice) const {
    return std::min(units_ * slice / count() * kUnit, vocabulary_);
  }

  std::size_t vocabulary_;
  std::size_t units_;
  std::size_t parts_;
  std::size_t per_part_;
};

at::Tensor empty_matrix(std::size_t rows, std::size_t columns, at::ScalarType type = at::kFloat) {
  return at::empty({static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns)}, type);
}

Matrix dense(Row start, std::size_t rows, std::size_t columns) {
  return {.start = start, .rows = rows, .columns = columns, .stride = columns};
}

// Some columns of a vector, which need not exist.
Matrix columns_of(const Matrix& vector, RowRange columns) {
  return vector.exists() ? vector.part({.count = 1}, columns) : Matrix{};
}

// The loss of one chunk. A "term" is exp(logit - the largest logit of its row in its slice).
class SlicedLoss {
 public:
  SlicedLoss(const at::Tensor& hidden, const Linear& layer, std::span<const std::int32_t> targets,
             bool keeps_terms)
      : hidden_(view(hidden)),
        layer_(layer),
        vocabulary_(static_cast<std::size_t>(layer.weight->value.size(0))),
        targets_(targets),
        slices_({.vocabulary = vocabulary_, .threads = available_threads()}),
        by_slice_(empty_matrix(2 * slices_.count(), hidden_.rows)),
        largest_(view(by_slice_).of_rows({.count = slices_.count()})),
        totals_(view(by_slice_).of_rows({.begin = slices_.count(), .count = slices_.count()})),
        terms_(keeps_terms ? empty_matrix(hidden_.rows, vocabulary_, hidden.scalar_type())
                           : at::Tensor()),
        at_targets_(hidden_.rows) {
    for (std::size_t part = 0; layer.weight->needs_widening() && part < slices_.parts(); ++part)
      widened_.push_back(empty_matrix(slices_.widest(), hidden_.columns, hidden.scalar_type()));
  }

  // The forward pass. It leaves the targets' log-probabilities in at_targets_.
  LossTotals score() {
    const at::Tensor logits =
        empty_matrix(slices_.parts(), std::min(hidden_.rows, kLogitRows) * slices_.widest());
    slices_.for_each([&](std::size_t part, std::size_t slice, RowRange columns) {
      const Matrix weight = weight_of(part, columns);
      for (std::size_t row = 0; row < hidden_.rows; row += kLogitRows) {
        score_slice(view(logits).row(part), weight, slice,
                    {.begin = row, .count = std::min(kLogitRows, hidden_.rows - row)}, columns);
      }
    });
    std::vector<float> largest(hidden_.rows);
    std::vector<float> totals(hidden_.rows);
    join_slices(largest.data(), totals.data(), largest_, totals_);
    LossTotals sums;
    for (std::size_t row = 0; row < hidden_.rows; ++row) {
      if (targets_[row] < 0) continue;
      sums.correct += at_targets_[row] == largest[row] ? 1 : 0;
      at_targets_[row] = at_targets_[row] - largest[row] - std::log(totals[row]);
      sums.negative_log_likelihood -= at_targets_[row];
    }
    return sums;
  }

  // The logits' gradient is softmax - smoothing / vocabulary, less 1 - smoothing at the target.
  void differentiate(const Matrix& hidden_gradient, const Objective& objective) {
    const double spread = objective.label_smoothing / static_cast<double>(vocabulary_);
    for (float& value : at_targets_) {
      value = static_cast<float>(objective.scale *
                                 (std::expm1(value) + objective.label_smoothing - spread));
    }
    const at::Tensor by_part = empty_matrix(slices_.parts(), hidden_.rows * hidden_.columns);
    const Matrix sums = view(by_part);
    const auto sums_of = [&](std::size_t part) {
      return dense(sums.row(part), hidden_.rows, hidden_.columns);
    };
    slices_.for_each([&](std::size_t part, std::size_t slice, RowRange columns) {
      const Matrix gradient = terms_of(columns);
      differentiate_slice(gradient, {.to_probabilities = floats(totals_.row(slice)),
                                     .targets = targets_,
                                     .at_targets = at_targets_.data(),
                                     .first_column = columns.begin,
                                     .scale = static_cast<float>(objective.scale),
                                     .spread = static_cast<float>(objective.scale * spread)});
      gemm(sums_of(part), {.stored = gradient}, {.stored = weight_of(part, columns)},
           {.adds = !slices_.starts_part(slice)});
      add_linear_gradients(gradient, hidden_, layer_, /*first_output=*/columns.begin);
    });
    add_column_sums(sums.of_rows({.count = 1}), sums.of_rows({.begin = 1, .count = sums.rows - 1}));
    transform_rows(hidden_gradient, sums_of(0), {});
  }

 private:
  static float* floats(Row row) { return static_cast<float*>(row.data); }

  // Each slice's terms are one contiguous matrix.
  [[nodiscard]] Matrix terms_of(RowRange columns) const {
    if (!terms_.defined()) return {};
    return dense(view(terms_).start.from(hidden_.rows * columns.begin), hidden_.rows,
                 columns.count);
  }

  // The weight's rows for those tokens, which last until the part's next call.
  [[nodiscard]] Matrix weight_of(std::size_t part, RowRange tokens) const {
    if (widened_.empty()) return view(layer_.weight->compute_weight).of_rows(tokens);
    const at::Tensor rows = widened_[part].narrow(0, 0, static_cast<std::int64_t>(tokens.count));
    layer_.weight->widen(static_cast<std::int64_t>(tokens.begin), rows);
    return view(rows);
  }

  void score_slice(Row room, const Matrix& weight, std::size_t slice, RowRange rows,
                   RowRange columns) {
    const Matrix logits = dense(room, rows.count, columns.count);
    gemm(logits, {.stored = hidden_.of_rows(rows)}, {.stored = weight, .is_transposed = true},
         {.transform = {.bias = columns_of(view_of(layer_.bias), columns)}});
    for (std::size_t row = 0; row < rows.count; ++row) {
      const std::size_t at = static_cast<std::size_t>(targets_[rows.begin + row]) - columns.begin;
      if (at < columns.count) at_targets_[rows.begin + row] = floats(logits.row(row))[at];
    }
    exponentiate_slice(terms_of(columns).of_rows(rows), floats(largest_.row(slice)) + rows.begin,
                       floats(totals_.row(slice)) + rows.begin, logits);
  }

  Matrix hidden_;
  const Linear& layer_;
  std::size_t vocabulary_;
  std::span<const std::int32_t> targets_;
  Slices slices_;
  at::Tensor by_slice_;
  Matrix largest_, totals_;  // [slices, rows], in by_slice_.
  at::Tensor terms_;
  std::vector<float> at_targets_;    // By row: its target's logit, log-probability, then gradient.
  std::vector<at::Tensor> widened_;  // By part, room for a slice of a narrow weight.
};

PendingLoss chunk_loss(const LossChunk& chunk, const Linear& layer,
                       const std::optional<Objective>& objective) {
  SlicedLoss loss(chunk.hidden, layer, chunk.targets, objective.has_value());
  const LossTotals totals = loss.score();
  if (objective) loss.differentiate(view(chunk.gradient), *objective);
  return {.negative_log_likelihood = PendingSum(totals.negative_log_likelihood),
          .correct = PendingSum(static_cast<double>(totals.correct))};
}

std::size_t loss_chunk_bytes(const LossShape& shape, at::ScalarType compute_type, bool trains) {
  const Slices slices(shape);
  const auto floats = [](std::size_t count) { return BlockPool::rounded(count * sizeof(float)); };
  const std::size_t by_slice =
      floats(2 * slices.count() * shape.rows) +
      (shape.widens ? slices.parts() * 2 * floats(slices.widest() * shape.width) : 0);
  const std::size_t logits =
      floats(slices.parts() * std::min(shape.rows, kLogitRows) * slices.widest());
  if (!trains) return by_slice + logits;
  return by_slice + std::max(logits, floats(slices.parts() * shape.rows * shape.width)) +
         BlockPool::rounded(shape.rows * shape.vocabulary * c10::elementSize(compute_type));
}

PendingLoss twin_logit_gradient(const at::Tensor& logits, std::span<const std::int32_t> targets,
                                const TwinObjective& objective) {
  const Matrix rows = view(logits);
  std::vector<TwinScore> scores(targets.size());
  for_each_row(rows.of_rows({.count = targets.size()}), [&](std::size_t token) {
    scores[token] = differentiate_twins({rows.row(token), rows.row(targets.size() + token)},
                                        rows.columns, targets[token], objective);
  });
  double loss = 0;
  double correct = 0;
  for (const TwinScore& score : scores) {
    loss += score.negative_log_likelihood;
    correct += score.correct;
  }
  return {.negative_log_likelihood = PendingSum(loss), .correct = PendingSum(correct)};
}

// square = scale * square + shift * identity.
template <class Element>
void scale_and_shift(const Matrix& square, double scale, double shift) {
  auto* values = static_cast<Element*>(square.start.data);
  const auto factor = static_cast<float>(scale);
  if (scale != 1) {
    for (Element& value : std::span(values, square.rows * square.columns)) value = value * factor;
  }
  for (std::size_t row = 0; row < square.rows; ++row) {
    Element& value = values[row * (square.columns + 1)];
    value = value + static_cast<float>(shift);
  }
}

// The polynomial is taken as c (A + b / 2c)^2 + a - b^2 / 4c, which needs no sum of matrices.
void orthogonalize_one(Matrix current, Matrix next, const Matrix& gram, const Matrix& factor) {
  constexpr double kShift = NewtonSchulz::kB / (2 * NewtonSchulz::kC);
  const auto adjust = gram.start.is_bf16 ? scale_and_shift<c10::BFloat16> : scale_and_shift<float>;
  const bool is_tall = current.rows > current.columns;
  for (int step = 0; step < NewtonSchulz::kSteps; ++step) {
    gemm(gram, {.stored = current, .is_transposed = is_tall},
         {.stored = current, .is_transposed = !is_tall});
    adjust(gram, 1, kShift);
    gemm(factor, {.stored = gram}, {.stored = gram});
    adjust(factor, NewtonSchulz::kC, NewtonSchulz::kA - (NewtonSchulz::kC * kShift * kShift));
    gemm(next, {.stored = is_tall ? current : factor}, {.stored = is_tall ? factor : current});
    std::swap(current, next);
  }
}

// While there is a matrix for every thread, each has one to itself, which stays in its cache. The
// threads share the products of the rest.
at::Tensor orthogonalize(const MatrixBatch& batch) {
  const auto count = static_cast<std::size_t>(batch.matrices.size(0));
  const auto work_on = [&](std::size_t begin, std::size_t end) {
    for (auto at = static_cast<std::int64_t>(begin); std::cmp_less(at, end); ++at) {
      orthogonalize_one(view(batch.matrices[at]), view(batch.spare[at]), view(batch.gram[at]),
                        view(batch.factor[at]));
    }
  };
  const std::size_t apart = count - (count % available_threads());
  parallel_for(apart, 1, work_on);
  work_on(apart, count);
  return NewtonSchulz::kSteps % 2 == 0 ? batch.matrices : batch.spare;
}

Matrix flat_view(const at::Tensor& tensor) {
  return view(tensor.view({-1}));
}

PendingSum sum_of_squares(const at::Tensor& values) {
  return PendingSum(sum_squares(flat_view(values)));
}

void adam_update(std::span<const Trained> all, const AdamStep& step) {
  std::vector<AdamBuffers> buffers;
  buffers.reserve(all.size());
  for (const auto& [parameter, mean, mean_square] : all) {
    const bool has_copy = !parameter->compute_weight.is_same(parameter->value);
    buffers.push_back({.value = flat_view(parameter->value),
                       .compute_weight = has_copy ? flat_view(parameter->compute_weight) : Matrix{},
                       .gradient = flat_view(parameter->gradient),
                       .mean = flat_view(mean),
                       .mean_square = flat_view(mean_square)});
  }
  apply_adam(buffers, adam_factors(step));
}

}  // namespace

void add_training_ops(Backend& backend) {
  backend.chunk_loss = cpu::chunk_loss;
  backend.sum_of_squares = cpu::sum_of_squares;
  backend.adam_update = cpu::adam_update;
  backend.twin_logit_gradient = cpu::twin_logit_gradient;
  backend.orthogonalize = cpu::orthogonalize;
  // Each chunk reads the whole layer, so chunks should not be small.
  backend.footprint.loss_chunk_rows = 512;
  backend.footprint.widens_loss_in_slices = true;
  backend.footprint.loss_chunk_bytes = loss_chunk_bytes;
}

}  // namespace onmt::ops::cpu
