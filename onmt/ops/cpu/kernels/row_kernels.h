#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "onmt/ops/base/types.h"
#include "onmt/ops/cpu/kernels/matrix.h"

// Kernels that work on each row alone: the element-wise tail of a linear layer, norms,
// and the loss's softmax. They are built with -O3, which moves their branches on a row's type out
// of the loops.
namespace onmt::ops::cpu {

// Element-wise steps, in the order in which they apply.
struct RowTransform {
  Matrix bias;  // One row; optional.
  bool relu = false;
  Dropout dropout;
  // Optional. Values are scaled where it is positive, and 0 elsewhere. With the result of ReLU and
  // dropout here, that is the backward pass of both, since either leaves a 0 where nothing passes.
  Matrix gate;
  float gate_scale = 1;
  Matrix residual;  // Optional; fp32.

  [[nodiscard]] bool acts() const {
    return bias.exists() || relu || dropout.is_active() || gate.exists() || residual.exists();
  }
};

// output = residual + gate(dropout(relu(input + bias))), with the parts that `transform` has. The
// output may be the same matrix as an input.
void transform_rows(const Matrix& output, const Matrix& input, const RowTransform& transform);

// Adds the rows of `input` to the one row of `sums`, in the same order on any number of threads.
void add_column_sums(const Matrix& sums, const Matrix& input);

struct NormInputs {
  Matrix input;
  Matrix gain;  // One row.
  float epsilon = 0;
  bool centres = true;  // False in RMS norm, where the mean counts as 0.
};

// The bias is optional.
void normalize_rows(const Matrix& output, const NormInputs& norm, const Matrix& bias);

inline constexpr std::size_t kNormRowsPerPart = 64;

// `partial_sums` is fp32 with one row per kNormRowsPerPart rows of the input. Each receives those
// rows' gradients of the gain and then of the bias, side by side; fixed parts keep the total the
// same on any number of threads.
void normalize_rows_backward(const Matrix& input_gradient, const Matrix& partial_sums,
                             const Matrix& output_gradient, const NormInputs& norm);

// A softmax over a vocabulary that is cut into slices. These run on the calling thread.

// For one slice: each row's largest logit, and the total of its terms, exp(logit - largest).
// `terms` gets those if it exists. The logits are fp32.
void exponentiate_slice(const Matrix& terms, float* largest, float* totals, const Matrix& logits);

// largest and totals: [slices, rows], fp32. Writes each row's largest logit of all, and the total
// of exp(logit - that). `totals` is overwritten with the factors that turn a slice's terms into
// probabilities.
void join_slices(float* row_largest, float* row_totals, const Matrix& largest,
                 const Matrix& totals);

struct SliceGradient {
  const float* to_probabilities = nullptr;  // Those factors. This and the next two are by row.
  std::span<const std::int32_t> targets;    // A row with a negative one gets zeros.
  const float* at_targets = nullptr;        // The gradient of the target's logit.
  std::size_t first_column = 0;             // Where the slice starts in the vocabulary.
  float scale = 1;
  float spread = 0;  // Label smoothing's share for each token, times `scale`.
};

// Turns a slice's terms into scale * probability - spread, except at the targets.
void differentiate_slice(const Matrix& terms, const SliceGradient& gradient);

// Each is the mean over a token's two twins.
struct TwinScore {
  float negative_log_likelihood = 0;
  float correct = 0;
};

// Overwrites the logits of one token's twins with their gradient, on the calling thread. A negative
// target gives zeros.
TwinScore differentiate_twins(const std::array<Row, 2>& logits, std::size_t vocabulary,
                              std::int32_t target, const TwinObjective& objective);

}  // namespace onmt::ops::cpu
