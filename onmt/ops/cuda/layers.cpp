// The CUDA forms of embeddings, activations, norms, dropout and the residual connection.

#include <c10/core/GradMode.h>

#include "onmt/ops/base/record.h"
#include "onmt/ops/base/uploads.h"
#include "onmt/ops/cuda/backend.h"

namespace onmt::ops::cuda {
namespace {

at::Tensor embed(const std::vector<std::int32_t>& ids, const std::vector<std::int32_t>& positions,
                 const EmbeddingTables& tables, const Dropout& dropout) {
  const Parameter& tokens = *tables.tokens;
  const at::Device device = tokens.value.device();
  const at::Tensor rows = device_indices(ids, device);
  const at::Tensor places = tables.positions.defined() ? device_indices(positions, device) : rows;
  const at::Tensor output =
      empty_beside(tokens.value, {std::ssize(ids), tokens.value.size(1)}, at::kFloat);
  launch(Embed{.rows = view(output),
               .tokens = view(tokens.value),
               .position_table = view(tables.positions),
               .ids = indices_in(rows),
               .positions = indices_in(places),
               .scale = tables.token_scale,
               .mask = mask_of(dropout, device)});
  return record(output, {}, tokens.trains(),
                [&tokens, rows, scale = tables.token_scale, dropout](const at::Tensor& gradient) {
                  launch(EmbedBackward{{.rows = view(gradient),
                                        .tokens = view(tokens.gradient),
                                        .ids = indices_in(rows),
                                        .scale = scale,
                                        .mask = mask_of(dropout, gradient.device())}});
                  return Operands{};
                });
}

at::Tensor activate(const at::Tensor& input, const at::Tensor& up_projection, Smooth function,
                    const Dropout& dropout) {
  const auto arguments = [=](const at::Tensor& output) {
    return Activate{.output = view(output),
                    .input = view(input),
                    .up_projection = view(up_projection),
                    .function = function,
                    .mask = mask_of(dropout, input.device())};
  };
  const auto like_input = [input] {
    return empty_beside(input, input.sizes(), input.scalar_type());
  };
  const at::Tensor output = like_input();
  launch(arguments(output));
  return record(
      output, {input, up_projection}, /*trains_parameters=*/false, [=](const at::Tensor& gradient) {
        Operands results{like_input(), up_projection.defined() ? like_input() : at::Tensor()};
        launch(ActivateBackward{arguments(gradient), view(results[0]), view(results[1])});
        return results;
      });
}

at::Tensor dropped(const at::Tensor& input, const Dropout& dropout, at::ScalarType result_type,
                   const at::Tensor& residual = {}) {
  at::Tensor output = empty_beside(input, input.sizes(), result_type);
  launch(Transform{.output = view(output),
                   .input = view(input),
                   .residual = view(residual),
                   .mask = mask_of(dropout, input.device())});
  return output;
}

at::Tensor drop_out(const at::Tensor& input, const Dropout& dropout) {
  return record(dropped(input, dropout, at::kFloat), {input}, /*trains_parameters=*/false,
                [dropout](const at::Tensor& gradient) -> Operands {
                  return {dropped(gradient, dropout, at::kFloat)};
                });
}

at::Tensor add_residual(const at::Tensor& stream, const at::Tensor& branch,
                        const Dropout& dropout) {
  return record(dropped(branch, dropout, at::kFloat, stream), {stream, branch},
                /*trains_parameters=*/false,
                [dropout, type = branch.scalar_type()](const at::Tensor& gradient) -> Operands {
                  return {gradient, dropped(gradient, dropout, type)};
                });
}

// Without a branch, this is the norm alone.
Normalized add_and_normalize(const at::Tensor& stream, const at::Tensor& branch,
                             const Dropout& dropout, const Norm& norm, double epsilon,
                             at::ScalarType result_type) {
  const bool adds = branch.defined();
  const at::Tensor sum = adds ? empty_beside(stream, stream.sizes(), at::kFloat) : stream.detach();
  const at::Tensor output = empty_beside(stream, stream.sizes(), result_type);
  const at::Tensor statistics = at::GradMode::is_enabled()
                                    ? empty_beside(stream, {stream.size(0), 2}, at::kFloat)
                                    : at::Tensor();
  launch(Normalize{.output = view(output),
                   .sum = view(sum),
                   .stream = view(stream),
                   .branch = view(branch),
                   .gain = view_of(norm.gain),
                   .bias = view_of(norm.bias),
                   .statistics = view(statistics),
                   .epsilon = static_cast<float>(epsilon),
                   .mask = mask_of(dropout, stream.device())});
  const auto backward = [sum, statistics, dropout, norm, adds,
                         branch_type = adds ? branch.scalar_type() : at::kFloat](
                            const at::Tensor& of_output, const at::Tensor& of_sum) {
    Operands results{empty_beside(sum, sum.sizes(), at::kFloat),
                     adds ? empty_beside(sum, sum.sizes(), branch_type) : at::Tensor()};
    launch(NormalizeBackward{.stream_gradient = view(results[0]),
                             .branch_gradient = view(results[1]),
                             .gain_gradient = gradient_of(norm.gain),
                             .bias_gradient = gradient_of(norm.bias),
                             .output_gradient = view(of_output),
                             .sum_gradient = view(of_sum),
                             .sum = view(sum),
                             .gain = view_of(norm.gain),
                             .statistics = view(statistics),
                             .centres = norm.bias != nullptr,
                             .mask = mask_of(dropout, sum.device())});
    return results;
  };
  const auto [normalized, added] =
      record_pair(output, sum, {stream, branch}, norm.trains(), backward);
  return {.stream = added, .output = normalized};
}

at::Tensor layer_norm(const at::Tensor& input, const Norm& norm, double epsilon,
                      at::ScalarType result_type) {
  return cuda::add_and_normalize(input, {}, {}, norm, epsilon, result_type).output;
}

}  // namespace

void add_layer_ops(Backend& backend) {
  backend.embed = cuda::embed;
  backend.activate = cuda::activate;
  backend.layer_norm = cuda::layer_norm;
  backend.drop_out = cuda::drop_out;
  backend.add_residual = cuda::add_residual;
  backend.add_and_normalize = cuda::add_and_normalize;
  backend.footprint.stores_statistics = true;
}

}  // namespace onmt::ops::cuda
