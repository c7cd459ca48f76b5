#include "onmt/ops/cached_attention.h"

#include <cmath>
#include <limits>

#include "onmt/runtime/upload.h"
#include "onmt/runtime/workspace.h"
#include "onmt/ops/cpu/cached_attention_kernels.h"
#include "onmt/ops/padding.h"
#include "onmt/ops/plain.h"
#include "onmt/ops/plain_attention.h"

namespace onmt::ops {
namespace {

at::Tensor gather_keys(const at::Tensor& cache, const CachedLayout& layout) {
  return cache.index_select(0, upload(layout.key_rows, cache.device()));
}

}  // namespace

void store_in_cache(const at::Tensor& cache, std::span<const std::int32_t> rows,
                    const at::Tensor& key_value) {
  if (uses_plain_form(cache)) {
    cache.index_copy_(0, upload(rows, cache.device()), key_value.slice(1, -cache.size(1)));
  } else {
    cpu::store_rows(cpu::view(cache), rows, cpu::view(key_value));
  }
}

at::Tensor cached_attention(const at::Tensor& query, const at::Tensor& cache,
                            const CachedLayout& layout, const Parameter* relative_positions) {
  const std::int64_t width = cache.size(1) / 2;
  if (uses_plain_form(query)) {
    return plain_attention(query.narrow(1, 0, width), gather_keys(cache, layout), layout, {},
                           relative_positions);
  }
  cpu::QueryKeyValue inputs{.query = cpu::view(query), .key = cpu::view(cache)};
  inputs.query.columns = static_cast<std::size_t>(width);
  inputs.value = inputs.key;
  inputs.value.start = inputs.key.start.from(inputs.query.columns);
  if (relative_positions != nullptr) inputs.relative_positions = cpu::view(relative_positions->value);
  at::Tensor output = new_matrix(query.size(0), width, query.scalar_type());
  cpu::attend_cached(cpu::view(output), inputs, layout);
  return output;
}

at::Tensor cached_attention_weights(const at::Tensor& query, const at::Tensor& cache,
                                    const CachedLayout& layout, std::int64_t heads) {
  const std::int64_t head_width = query.size(1) / static_cast<std::int64_t>(layout.heads);
  const auto split = [&](const at::Tensor& rows, const Padding& padding) {
    const at::Tensor used = rows.narrow(1, 0, heads * head_width).to(at::kFloat).contiguous();
    return padding.pad(used).unflatten(2, {heads, head_width}).transpose(1, 2);
  };
  const at::Tensor key_value = gather_keys(cache, layout);
  const auto& [queries, keys] = padded(layout, query, key_value);
  const at::Tensor scores = split(query, queries)
                                .matmul(split(key_value, keys).transpose(2, 3))
                                .div_(std::sqrt(static_cast<double>(head_width)));
  if (keys.is_token().defined())
    scores.masked_fill_(keys.is_token().logical_not(), -std::numeric_limits<float>::infinity());
  return queries.unpad(scores.softmax(3).mean(1));
}

}  // namespace onmt::ops
