#include "onmt/model/adapters.h"

#include <ATen/ops/cat.h>

#include "onmt/ops/embedding.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/residual.h"

namespace onmt {

at::Tensor adapted_linear(const at::Tensor& input, const ops::Linear& layer,
                          const SequenceDropout& dropout) {
  const std::vector<ops::Adapter>& adapters = layer.weight->adapters;
  if (adapters.empty()) return ops::linear(input, layer);
  const at::Tensor operand = input.to(layer.compute_type()).contiguous();
  const std::int64_t rows = adapters[0].up->value.size(0);
  std::vector<at::Tensor> parts = ops::linear(operand, layer).split(rows, 1);
  for (const ops::Adapter& adapter : adapters) {
    const ops::Dropout mask = dropout.with_rate(adapter.dropout, adapter.site);
    const at::Tensor kept = mask.is_active() ? ops::drop_out(input.to(at::kFloat), mask) : operand;
    at::Tensor& part = parts[static_cast<std::size_t>(adapter.first_row / rows)];
    part =
        part.add(ops::linear(ops::linear(kept, {.weight = adapter.down}), {.weight = adapter.up}),
                 adapter.scale);
  }
  return parts.size() == 1 ? parts[0] : at::cat(parts, 1);
}

at::Tensor adapted_rows(const ops::Adapter& adapter, const std::vector<TokenId>& ids, float scale) {
  const ops::EmbeddingTables table{.tokens = adapter.up,
                                   .token_scale = scale * static_cast<float>(adapter.scale)};
  return ops::embed(ids, std::vector<std::int32_t>(ids.size()), table, {})
      .mm(ops::tracked_value(*adapter.down));
}

}  // namespace onmt
