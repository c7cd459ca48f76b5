#include "onmt/ops/narrow_weights.h"

#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <numeric>

#include "onmt/ops/base/record.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/device.h"

namespace onmt::ops {
namespace {

at::Tensor linear_in_slices(const at::Tensor& input, const Linear& layer, std::int64_t step) {
  const std::int64_t outputs = layer.weight->value.size(0);
  at::Tensor output = at::empty({input.size(0), outputs}, layer.weight->compute_weight.options());
  for (std::int64_t first = 0; first < outputs; first += step) {
    const std::int64_t count = std::min(step, outputs - first);
    const Parameter weight = widened(*layer.weight, first, count);
    Parameter bias;
    if (layer.bias != nullptr) {
      bias.value = layer.bias->value.narrow(0, first, count);
      bias.compute_weight = layer.bias->compute_weight.narrow(0, first, count);
    }
    output.narrow(1, first, count)
        .copy_(backend_of(input).linear(input, {&weight, layer.bias == nullptr ? nullptr : &bias}));
  }
  return output;
}

}  // namespace

Parameter widened(const Parameter& weight, std::int64_t first_row, std::int64_t rows) {
  const at::Tensor values =
      at::empty({rows, weight.value.size(1)}, weight.compute_weight.options());
  weight.widen(first_row, values);
  return {.value = values, .compute_weight = values};
}

at::Tensor embed_narrow(const std::vector<std::int32_t>& ids,
                        const std::vector<std::int32_t>& positions, EmbeddingTables tables,
                        const Dropout& dropout) {
  const Parameter& table = *tables.tokens;
  const at::Tensor wanted = upload(ids, table.value.device());
  const Parameter rows{.value = table.value.index_select(0, wanted).to(at::kFloat)};
  if (table.row_scales.defined())
    rows.value.div_(table.row_scales.index_select(0, wanted).unsqueeze(1));
  std::vector<std::int32_t> in_order(ids.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  tables.tokens = &rows;
  const c10::NoGradGuard nothing_trains;
  return backend_of(rows.value).embed(in_order, positions, tables, dropout);
}

at::Tensor linear_narrow(const at::Tensor& input, const Linear& layer) {
  const std::int64_t outputs = layer.weight->value.size(0);
  if (!begins_recording()) {
    constexpr std::int64_t kAligned = 64;
    const std::int64_t step = ((kWidenedSlice / input.size(1) / kAligned) + 1) * kAligned;
    return linear_in_slices(input, layer, step);
  }
  const auto passes_of = backend_of(input).linear_passes;
  const Parameter weight = widened(*layer.weight, 0, outputs);
  const LinearPasses passes = passes_of({&weight, layer.bias}, WeightUse::once);
  return record(
      passes.forward(passes.cast(input.detach())), {input}, layer.trains(),
      [=, type = input.scalar_type(),
       passes_on = input.requires_grad()](const at::Tensor& gradient) -> Operands {
        if (trains(layer.bias))
          layer.bias->gradient.add_(gradient.sum(0, /*keepdim=*/false, at::kFloat));
        if (!passes_on) return {};
        const Parameter again = widened(*layer.weight, 0, outputs);
        return {passes_of({.weight = &again}, WeightUse::once).input_gradient(gradient, type)};
      });
}

}  // namespace onmt::ops
