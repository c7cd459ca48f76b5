// The CPU forms of linear layers, embeddings, activations, norms and dropout, and of
// the best tokens after the output layer.

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#include <utility>

#include "onmt/ops/base/record.h"
#include "onmt/ops/cpu/backend.h"
#include "onmt/ops/cpu/gemm/gemm.h"
#include "onmt/ops/cpu/gemm/packed_weight.h"
#include "onmt/ops/cpu/kernels/kernels.h"
#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/ops/cpu/sparse_feed_forward.h"
#include "onmt/runtime/workspace.h"

namespace onmt::ops::cpu {
namespace {

// input x transpose(weight) + bias, followed by the rest of `transform`: [rows, out].
at::Tensor linear_gemm(const at::Tensor& input, const Linear& layer, RowTransform transform = {}) {
  const at::Tensor& weight = layer.weight->compute_weight;
  at::Tensor output = new_matrix(input.size(0), weight.size(0), layer.compute_type());
  transform.bias = view_of(layer.bias);
  gemm(view(output), {.stored = view(input)}, {.stored = view(weight), .is_transposed = true},
       {.transform = std::move(transform)});
  return output;
}

// The backward function of a linear layer. It keeps only `cast`, the input in the compute type.
auto backward_of(const Linear& layer, const at::Tensor& input, const at::Tensor& cast) {
  return [layer, cast, type = input.scalar_type(),
          passes_on = input.requires_grad()](const at::Tensor& gradient) -> Operands {
    at::Tensor passed_on = passes_on ? linear_input_gradient(gradient, layer, type) : at::Tensor();
    add_linear_gradients(view(gradient), view(cast), layer);
    return {std::move(passed_on)};
  };
}

at::Tensor linear(const at::Tensor& input, const Linear& layer) {
  const at::Tensor cast = to_compute_type(input, layer);
  return record(linear_forward(cast, layer), {input}, layer.trains(),
                backward_of(layer, input, cast));
}

at::Tensor feed_forward(const at::Tensor& input, const Linear& inner, const Linear& outer,
                        const Dropout& dropout) {
  if (const auto& packed = inner.weight->packed)
    return cpu::linear(packed->apply(input, view_of(inner.bias), /*relu=*/true), outer);
  // One op, so that the products themselves apply the activation and its gradient.
  const at::Tensor cast = to_compute_type(input, inner);
  at::Tensor hidden = linear_gemm(cast, inner, {.relu = true, .dropout = dropout});
  if (const auto active = ActiveUnits::of(hidden, input.size(1))) {
    hidden.reset();
    return record(active->forward(outer), {input}, inner.trains() || outer.trains(),
                  [units = *active, cast, passes_on = input.requires_grad(),
                   layers = ActiveUnits::Layers{inner, outer, dropout.kept_scale()}](
                      const at::Tensor& gradient) -> Operands {
                    return {units.backward(gradient, cast, layers, passes_on)};
                  });
  }
  return record(
      linear_forward(hidden, outer), {input}, inner.trains() || outer.trains(),
      [hidden, outer, scale = dropout.kept_scale(),
       of_inner = backward_of(inner, input, cast)](const at::Tensor& gradient) {
        add_linear_gradients(view(gradient), view(hidden), outer);
        return of_inner(linear_input_gradient(gradient, outer, hidden.scalar_type(),
                                              {.gate = view(hidden), .gate_scale = scale}));
      });
}

at::Tensor embed(const std::vector<std::int32_t>& ids, const std::vector<std::int32_t>& positions,
                 const EmbeddingTables& tables, const Dropout& dropout) {
  const Parameter& tokens = *tables.tokens;
  const float scale = tables.token_scale;
  at::Tensor output = new_matrix(std::ssize(ids), tokens.value.size(1));
  embed_rows(view(output), view(tokens.value), {.ids = ids, .scale = scale, .dropout = dropout},
             view(tables.positions), positions);
  // This asks before it makes the backward function, which would allocate a copy of the ids.
  if (!begins_recording()) return output;
  return link_backward(output, {}, tokens.trains(),
                       [&tokens, ids, scale, dropout](const at::Tensor& gradient) {
                         add_embedding_gradients(view(tokens.gradient), view(gradient),
                                                 {.ids = ids, .scale = scale, .dropout = dropout});
                         return Operands{};
                       });
}

at::Tensor activate(const at::Tensor& input, const at::Tensor& up_projection, Smooth function,
                    const Dropout& dropout) {
  const ActivationInputs activation{.input = view(input),
                                    .up_projection = view(up_projection),
                                    .function = function,
                                    .dropout = dropout};
  const at::Tensor output = new_matrix(input.size(0), input.size(1), input.scalar_type());
  activate_rows(view(output), activation);
  return record(
      output, {input, up_projection}, /*trains_parameters=*/false,
      [input, up_projection, activation](const at::Tensor& gradient) {
        Operands results{at::empty_like(input),
                         up_projection.defined() ? at::empty_like(up_projection) : at::Tensor()};
        activate_rows_backward(view(results[0]), view(results[1]), view(gradient), activation);
        return results;
      });
}

NormInputs norm_inputs(const at::Tensor& input, const Norm& norm, double epsilon) {
  return {.input = view(input),
          .gain = view(norm.gain->value),
          .epsilon = static_cast<float>(epsilon),
          .centres = norm.bias != nullptr};
}

at::Tensor norm_backward(const at::Tensor& gradient, const at::Tensor& input, const Norm& norm,
                         double epsilon) {
  constexpr auto kPartRows = static_cast<std::int64_t>(kNormRowsPerPart);
  const std::int64_t width = input.size(1);
  const at::Tensor sums = at::empty({(input.size(0) + kPartRows - 1) / kPartRows, 2 * width});
  at::Tensor input_gradient = at::empty(input.sizes());
  normalize_rows_backward(view(input_gradient), view(sums), view(gradient),
                          norm_inputs(input, norm, epsilon));
  const auto add_sums = [&](const Parameter& parameter, std::int64_t first_column) {
    if (!parameter.trains()) return;
    add_column_sums(view(parameter.gradient), view(sums.narrow(1, first_column, width)));
  };
  add_sums(*norm.gain, 0);
  if (norm.bias != nullptr) add_sums(*norm.bias, width);
  return input_gradient;
}

at::Tensor layer_norm(const at::Tensor& input, const Norm& norm, double epsilon,
                      at::ScalarType result_type) {
  const at::Tensor output = new_matrix(input.size(0), input.size(1), result_type);
  normalize_rows(view(output), norm_inputs(input, norm, epsilon), view_of(norm.bias));
  return record(output, {input}, norm.trains(), [=](const at::Tensor& gradient) -> Operands {
    return {norm_backward(gradient, input, norm, epsilon)};
  });
}

at::Tensor drop_out(const at::Tensor& input, const Dropout& dropout) {
  const auto masked = [dropout](const at::Tensor& matrix) -> Operands {
    const at::Tensor result = at::empty(matrix.sizes());
    transform_rows(view(result), view(matrix), {.dropout = dropout});
    return {result};
  };
  return record(masked(input)[0], {input}, /*trains_parameters=*/false, masked);
}

at::Tensor add_residual(const at::Tensor& stream, const at::Tensor& branch,
                        const Dropout& dropout) {
  const at::Tensor sum = new_matrix(stream.size(0), stream.size(1));
  transform_rows(view(sum), view(branch), {.dropout = dropout, .residual = view(stream)});
  return record(sum, {stream, branch}, /*trains_parameters=*/false,
                [dropout, type = branch.scalar_type()](const at::Tensor& gradient) -> Operands {
                  const at::Tensor branch_gradient = at::empty(gradient.sizes(), type);
                  transform_rows(view(branch_gradient), view(gradient), {.dropout = dropout});
                  return {gradient, branch_gradient};
                });
}

Normalized add_and_normalize(const at::Tensor& stream, const at::Tensor& branch,
                             const Dropout& dropout, const Norm& norm, double epsilon,
                             at::ScalarType result_type) {
  const at::Tensor sum = cpu::add_residual(stream, branch, dropout);
  return {.stream = sum, .output = cpu::layer_norm(sum, norm, epsilon, result_type)};
}

void best_tokens(const at::Tensor& scores, bool are_normalized, std::span<const TokenRule> rules,
                 std::span<ScoredToken> best) {
  find_best_tokens({.scores = view(scores), .are_normalized = are_normalized}, rules, best);
}

void best_output_tokens(const at::Tensor& hidden, const Linear& layer,
                        std::span<const TokenRule> rules, std::span<ScoredToken> best) {
  const auto& packed = layer.weight->packed;
  if (!packed) {
    cpu::best_tokens(cpu::linear(hidden, layer), /*are_normalized=*/false, rules, best);
    return;
  }
  const at::Tensor carried = new_matrix(hidden.size(0), kCarriedFloats);
  packed->apply_in_slices(
      hidden.contiguous(), view_of(layer.bias), kBlockColumns,
      [&](const Matrix& logits, std::size_t first) {
        find_best_tokens({.scores = logits,
                          .first_token = first,
                          .is_last = std::cmp_equal(first + logits.columns, packed->outputs()),
                          .carried = view(carried)},
                         rules, best);
      });
}

}  // namespace

Matrix view_of(const Parameter* parameter) {
  return parameter == nullptr ? Matrix{} : view(parameter->value);
}

at::Tensor to_compute_type(const at::Tensor& matrix, const Linear& layer) {
  at::Tensor contiguous = matrix.contiguous();
  if (matrix.scalar_type() == layer.compute_type()) return contiguous;
  at::Tensor copy = new_matrix(matrix.size(0), matrix.size(1), layer.compute_type());
  transform_rows(view(copy), view(contiguous), {});
  return copy;
}

at::Tensor linear_forward(const at::Tensor& input, const Linear& layer) {
  if (layer.weight->packed)
    return layer.weight->packed->apply(input, view_of(layer.bias), /*relu=*/false);
  return linear_gemm(input, layer);
}

void add_linear_gradients(const Matrix& output_gradient, const Matrix& input, const Linear& layer,
                          std::size_t first_output) {
  const RowRange outputs{.begin = first_output, .count = output_gradient.columns};
  const Matrix of_bias =
      trains(layer.bias) ? view(layer.bias->gradient).part({.count = 1}, outputs) : Matrix{};
  if (layer.weight->trains()) {
    gemm(view(layer.weight->gradient).of_rows(outputs),
         {.stored = output_gradient, .is_transposed = true}, {.stored = input},
         {.adds = true, .left_sums = of_bias});
  } else if (of_bias.exists()) {
    add_column_sums(of_bias, output_gradient);
  }
}

at::Tensor linear_input_gradient(const at::Tensor& output_gradient, const Linear& layer,
                                 at::ScalarType result_type, const RowTransform& transform) {
  const at::Tensor& weight = layer.weight->compute_weight;
  at::Tensor gradient = at::empty({output_gradient.size(0), weight.size(1)}, result_type);
  gemm(view(gradient), {.stored = view(output_gradient)}, {.stored = view(weight)},
       {.transform = transform});
  return gradient;
}

void add_layer_ops(Backend& backend) {
  backend.embed = cpu::embed;
  backend.linear = cpu::linear;
  backend.feed_forward = cpu::feed_forward;
  backend.activate = cpu::activate;
  backend.layer_norm = cpu::layer_norm;
  backend.drop_out = cpu::drop_out;
  backend.add_residual = cpu::add_residual;
  backend.add_and_normalize = cpu::add_and_normalize;
  backend.best_tokens = cpu::best_tokens;
  backend.best_output_tokens = cpu::best_output_tokens;
  // oneDNN generates code for each new shape of a bf16 product.
  backend.footprint.row_multiple = [](at::ScalarType type) -> std::size_t {
    return type == at::kFloat ? 8 : 64;
  };
}

}  // namespace onmt::ops::cpu
