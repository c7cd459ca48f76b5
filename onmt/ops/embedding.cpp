#include "onmt/ops/embedding.h"

#include "onmt/runtime/upload.h"
#include "onmt/runtime/workspace.h"
#include "onmt/ops/cpu/embedding_kernels.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/record.h"

namespace onmt::ops {
namespace {

at::Tensor plain_embed(const std::vector<std::int32_t>& ids,
                       const std::vector<std::int32_t>& positions, const EmbeddingTables& tables,
                       const Dropout& dropout) {
  const Parameter& tokens = *tables.tokens;
  const float scale = tables.token_scale;
  const at::Tensor rows = upload(ids, tokens.value.device());
  const at::Tensor sum = tokens.value.index_select(0, rows).mul_(scale);
  if (tables.positions.defined())
    sum.add_(tables.positions.index_select(0, upload(positions, sum.device())));
  // Autograd would make a gradient of the whole table.
  const auto add_gradient = [&tokens, rows, scale](const at::Tensor& gradient) {
    tokens.gradient.index_add_(0, rows, gradient, scale);
    return Operands{};
  };
  return plain_dropout(record(sum, {}, tokens.trains(), add_gradient), dropout);
}

}  // namespace

at::Tensor embed(const std::vector<std::int32_t>& ids, const std::vector<std::int32_t>& positions,
                 const EmbeddingTables& tables, const Dropout& dropout) {
  const Parameter& tokens = *tables.tokens;
  const float scale = tables.token_scale;
  if (uses_plain_form(tokens.value)) return plain_embed(ids, positions, tables, dropout);
  at::Tensor output = new_matrix(std::ssize(ids), tokens.value.size(1));
  cpu::embed_rows(cpu::view(output), cpu::view(tokens.value),
                  {.ids = ids, .scale = scale, .dropout = dropout}, cpu::view(tables.positions),
                  positions);
  // Asked first, since the backward function copies the ids.
  if (!begins_recording()) return output;
  return link_backward(
      output, {}, tokens.trains(), [&tokens, ids, scale, dropout](const at::Tensor& gradient) {
        cpu::add_embedding_gradients(cpu::view(tokens.gradient), cpu::view(gradient),
                                     {.ids = ids, .scale = scale, .dropout = dropout});
        return Operands{};
      });
}

}  // namespace onmt::ops
