#include "onmt/ops/layer_norm.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/rms_norm.h>

#include "onmt/runtime/workspace.h"
#include "onmt/ops/cpu/affine.h"
#include "onmt/ops/cpu/norm_kernels.h"
#include "onmt/ops/cpu/row_kernels.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {
namespace {

cpu::Norm kernel_view(const at::Tensor& input, const Linear& norm, double epsilon) {
  return {.input = cpu::view(input),
          .gain = cpu::view(norm.weight->value),
          .epsilon = static_cast<float>(epsilon),
          .centres = norm.bias != nullptr};
}

at::Tensor backward(const at::Tensor& gradient, const at::Tensor& input, const Linear& norm,
                    double epsilon) {
  constexpr auto kPartRows = static_cast<std::int64_t>(cpu::kNormRowsPerPart);
  const std::int64_t width = input.size(1);
  const at::Tensor sums = at::empty({(input.size(0) + kPartRows - 1) / kPartRows, 2 * width});
  at::Tensor input_gradient = at::empty(input.sizes());
  cpu::normalize_rows_backward(cpu::view(input_gradient), cpu::view(sums), cpu::view(gradient),
                               kernel_view(input, norm, epsilon));
  const auto add_sums = [&](const Parameter& parameter, std::int64_t first_column) {
    if (!parameter.trains()) return;
    cpu::add_column_sums(cpu::view(parameter.gradient),
                         cpu::view(sums.narrow(1, first_column, width)));
  };
  add_sums(*norm.weight, 0);
  if (norm.bias != nullptr) add_sums(*norm.bias, width);
  return input_gradient;
}

}  // namespace

at::Tensor layer_norm(const at::Tensor& input, const Linear& norm, double epsilon,
                      at::ScalarType result_type) {
  if (uses_plain_form(input)) {
    const at::Tensor gain = tracked_value(*norm.weight);
    if (norm.bias == nullptr)
      return at::rms_norm(input, {input.size(1)}, gain, epsilon).to(result_type);
    return at::layer_norm(input, {input.size(1)}, gain, tracked_value(*norm.bias), epsilon)
        .to(result_type);
  }
  const at::Tensor output = new_matrix(input.size(0), input.size(1), result_type);
  cpu::normalize_rows(cpu::view(output), kernel_view(input, norm, epsilon), cpu::bias_of(norm));
  return record(output, {input}, norm.trains(), [=](const at::Tensor& gradient) -> Operands {
    return {backward(gradient, input, norm, epsilon)};
  });
}

}  // namespace onmt::ops
