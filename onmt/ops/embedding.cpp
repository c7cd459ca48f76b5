#include "onmt/ops/embedding.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include "onmt/ops/cpu/embedding_kernels.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {

at::Tensor embed(const std::vector<std::int32_t>& ids, const std::vector<std::int32_t>& positions,
                 const EmbeddingTables& tables, const Dropout& dropout) {
  const Parameter& tokens = *tables.tokens;
  const float scale = tables.token_scale;
  if (uses_plain_form(tokens.value)) {
    const auto select = [](const at::Tensor& table, const std::vector<std::int32_t>& rows) {
      return table.index_select(0, at::tensor(rows, table.options().dtype(at::kLong)));
    };
    at::Tensor sum = select(tracked_value(tokens), ids).mul(scale);
    if (tables.positions.defined()) sum = sum.add(select(tables.positions, positions));
    return plain_dropout(sum, dropout);
  }
  const at::Tensor output = at::empty({std::ssize(ids), tokens.value.size(1)});
  cpu::embed_rows(cpu::view(output), cpu::view(tokens.value),
                  {.ids = ids, .scale = scale, .dropout = dropout}, cpu::view(tables.positions),
                  positions);
  return record(output, {}, tokens.trains(),
                [&tokens, ids, scale, dropout](const at::Tensor& gradient) {
                  cpu::add_embedding_gradients(cpu::view(tokens.gradient), cpu::view(gradient),
                                               {.ids = ids, .scale = scale, .dropout = dropout});
                  return Operands{};
                });
}

}  // namespace onmt::ops
