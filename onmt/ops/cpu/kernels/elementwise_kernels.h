#pragma once

#include <cstdint>
#include <span>

#include "onmt/ops/base/types.h"
#include "onmt/ops/cpu/kernels/matrix.h"

// Element-wise kernels: activations, embeddings and the optimizer's update.
namespace onmt::ops::cpu {

// dropout(function(input) * up_projection).
struct ActivationInputs {
  Matrix input;
  Matrix up_projection;  // Optional.
  Smooth function = Smooth::gelu;
  Dropout dropout;
};

void activate_rows(const Matrix& output, const ActivationInputs& activation);
void activate_rows_backward(const Matrix& input_gradient, const Matrix& up_projection_gradient,
                            const Matrix& output_gradient, const ActivationInputs& activation);

struct Lookup {
  std::span<const std::int32_t> ids;  // One per row.
  float scale = 1;
  Dropout dropout;
};

// output[r] = dropout(scale * table[ids[r]] + position_table[positions[r]]). The position table is
// optional.
void embed_rows(const Matrix& output, const Matrix& table, const Lookup& lookup,
                const Matrix& position_table, std::span<const std::int32_t> positions);

// Adds each row's gradient to the table's row for its id, in the same order on any number of
// threads.
void add_embedding_gradients(const Matrix& table_gradient, const Matrix& output_gradient,
                             const Lookup& lookup);

// `values` is one row. The terms are added in the same order on any number of threads.
double sum_squares(const Matrix& values);

// Each is one row of the same length; all but `compute_weight` are fp32.
struct AdamBuffers {
  Matrix value;
  Matrix compute_weight;  // Optional: receives a copy of the new value.
  Matrix gradient;
  Matrix mean;
  Matrix mean_square;
};

struct AdamFactors {
  float gradient_scale;
  float mean_rate;        // 1 - beta1.
  float square_rate;      // 1 - beta2.
  float step_size;        // With the mean's bias correction.
  float root_correction;  // The mean square's bias correction, applied to its root.
  float epsilon;
  float penalty;  // L2 weight decay: penalty * value is added to the gradient.
  float kept;     // The share of the value that decoupled weight decay leaves.
};

// Updates the value and moments, and zeroes the gradient, in one pass.
void apply_adam(const AdamBuffers& buffers, const AdamFactors& factors);

}  // namespace onmt::ops::cpu
