// The reference forms of attention: LibTorch's fused operator, on a padded batch.

#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <limits>

#include "onmt/ops/base/record.h"
#include "onmt/ops/base/row_selection.h"
#include "onmt/ops/reference/backend.h"
#include "onmt/runtime/device.h"

namespace onmt::ops::reference {

struct PaddedLayout {
  Padding queries;
  Padding keys;
};

namespace {

// On a GPU the fused kernels take only heads of such widths, so others are filled up with zeros.
constexpr std::int64_t kFusedHeadMultiple = 8;

// Each is [groups, heads, longest, head width].
struct Heads {
  at::Tensor query, key, value;
};

// [groups, longest, parts * width] to that many of [groups, heads, longest, head width].
std::vector<at::Tensor> split_heads(const at::Tensor& slots, std::int64_t parts,
                                    const AttentionLayout& layout) {
  at::Tensor split = slots.unflatten(2, {parts, static_cast<std::int64_t>(layout.heads), -1});
  if (const std::int64_t excess = split.size(4) % kFusedHeadMultiple; excess != 0)
    split = at::constant_pad_nd(split, {0, kFusedHeadMultiple - excess});
  std::vector<at::Tensor> heads = split.unbind(2);
  for (at::Tensor& part : heads) part = part.transpose(1, 2);
  return heads;
}

// [rows, 2 * key width] to [rows, 2 * width], with a head of keys and values for each of the
// queries.
at::Tensor unshared(const at::Tensor& key_value, const AttentionLayout& layout) {
  if (layout.heads_per_key == 1) return key_value;
  return key_value.unflatten(1, {2 * static_cast<std::int64_t>(layout.key_heads()), 1, -1})
      .expand({-1, -1, static_cast<std::int64_t>(layout.heads_per_key), -1})
      .flatten(1);
}

// [longest, longest]: whether a query of a causal layout with a window sees a key.
at::Tensor window_mask(const at::Tensor& query, const AttentionLayout& layout) {
  return at::ones({query.size(2), query.size(2)}, query.options().dtype(at::kBool))
      .tril_()
      .triu_(1 - static_cast<std::int64_t>(layout.window));
}

// The CPU kernel's dropout mask, for probabilities of [groups, heads, queries, keys].
at::Tensor keyed_mask(at::IntArrayRef shape, const AttentionLayout& layout,
                      const Dropout& dropout) {
  at::Tensor mask = at::zeros(shape);
  auto factors = mask.accessor<float, 4>();
  for (std::int64_t index = 0; index < std::ssize(layout.groups); ++index) {
    const auto& [queries, keys] = layout.groups[static_cast<std::size_t>(index)];
    for (std::uint32_t head = 0; head < layout.heads; ++head) {
      for (std::uint32_t query = 0; query < queries.count; ++query) {
        const std::uint32_t seed = dropout.row_seed(queries.begin + query, head);
        for (std::uint32_t key = 0; key < keys.count; ++key)
          factors[index][head][query][key] = dropout.factor(seed, key);
      }
    }
  }
  return mask;
}

at::Tensor drop_probabilities(const at::Tensor& probabilities, const AttentionLayout& layout,
                              const Dropout& dropout) {
  if (!dropout.is_active() || !probabilities.is_cpu())
    return reference::drop_out(probabilities, dropout);
  return probabilities.mul(keyed_mask(probabilities.sizes(), layout, dropout));
}

// The position of each group's first query: [groups, 1, 1, 1].
at::Tensor first_positions(const AttentionLayout& layout, at::Device device) {
  std::vector<std::int32_t> positions;
  positions.reserve(layout.groups.size());
  for (const auto& [queries, keys] : layout.groups)
    positions.push_back(static_cast<std::int32_t>(keys.count - queries.count));
  return upload(positions, device).view({-1, 1, 1, 1});
}

// offsets: [queries, keys] or [groups, 1, queries, keys]. Returns [1 or groups, heads, queries,
// keys].
at::Tensor position_biases(const Parameter& table, const DistanceBuckets& buckets,
                           const at::Tensor& offsets) {
  const std::int64_t farthest = std::ssize(buckets.values) / 2;
  const at::Tensor by_distance =
      tracked_value(table).index_select(0, upload(buckets.values, offsets.device()));
  return by_distance.index_select(0, offsets.clamp(-farthest, farthest).add_(farthest).flatten())
      .view({-1, offsets.size(-2), offsets.size(-1), table.value.size(1)})
      .permute({0, 3, 1, 2});
}

// Attention from separate operators, for what the fused one does not take: the CPU's keyed dropout,
// and relative positions.
at::Tensor attend_unfused(const Heads& heads, const at::Tensor& is_key, double scale,
                          const AttentionLayout& layout, const Dropout& dropout,
                          const Parameter* relative_positions) {
  const at::Tensor query = heads.query.to(at::kFloat).mul(scale);
  at::Tensor scores = query.matmul(heads.key.to(at::kFloat).transpose(2, 3));
  const at::Tensor keys = at::arange(scores.size(3), query.options().dtype(at::kLong));
  at::Tensor offsets = keys.sub(at::arange(scores.size(2), keys.options()).unsqueeze(1));
  if (relative_positions != nullptr && scores.size(2) != scores.size(3))
    offsets = offsets.sub(first_positions(layout, keys.device()));
  at::Tensor table;
  at::Tensor table_rows;
  if (relative_positions != nullptr && layout.buckets != nullptr) {
    scores = scores.add(position_biases(*relative_positions, *layout.buckets, offsets));
  } else if (relative_positions != nullptr) {
    table = at::constant_pad_nd(tracked_value(*relative_positions),
                                {0, query.size(3) - relative_positions->value.size(1)});
    const std::int64_t max_distance = table.size(0) / 2;
    table_rows =
        offsets.clamp(-max_distance, max_distance).add_(max_distance).expand(scores.sizes());
    scores = scores.add(query.matmul(table.t()).gather(3, table_rows));
  }
  if (layout.is_causal || is_key.defined()) {
    scores = scores.masked_fill(layout.is_causal ? offsets.gt(0) : is_key.logical_not(),
                                -std::numeric_limits<float>::infinity());
  }
  if (layout.slides()) {
    scores = scores.masked_fill(window_mask(query, layout).logical_not_(),
                                -std::numeric_limits<float>::infinity());
  }
  const at::Tensor probabilities = drop_probabilities(scores.softmax(3), layout, dropout);
  at::Tensor attended = probabilities.matmul(heads.value.to(at::kFloat));
  if (table.defined()) {
    const at::Tensor by_distance =
        at::zeros({query.size(0), query.size(1), query.size(2), table.size(0)}, query.options());
    attended = attended.add(by_distance.scatter_add(3, table_rows, probabilities).matmul(table));
  }
  return attended.to(heads.query.scalar_type());
}

at::Tensor attend(const Heads& heads, std::int64_t width, const AttentionLayout& layout,
                  const Dropout& dropout, const Parameter* relative_positions) {
  const std::int64_t head_width = width / static_cast<std::int64_t>(layout.heads);
  const double scale = layout.is_scaled ? 1 / std::sqrt(static_cast<double>(head_width)) : 1;
  const at::Tensor& is_key = layout.padded->keys.is_token();
  at::Tensor attended;
  if (relative_positions != nullptr || (dropout.is_active() && heads.query.is_cpu())) {
    attended = attend_unfused(heads, is_key, scale, layout, dropout, relative_positions);
  } else {
    if (dropout.is_active()) reseed(heads.query.device(), dropout);
    // Some cards take wider heads in flash attention only without gradients, so a recomputed layer
    // would get another kernel, and with it another dropout mask.
    constexpr std::int64_t kWidestFlashHead = 192;
    if (heads.query.is_cuda()) at::globalContext().setSDPUseFlash(head_width <= kWidestFlashHead);
    // Padding follows a sequence, so under a causal mask no token sees it.
    std::optional<at::Tensor> mask;
    if (is_key.defined() && !layout.is_causal) mask = is_key;
    if (layout.slides()) mask = window_mask(heads.query, layout);
    attended = at::scaled_dot_product_attention(heads.query, heads.key, heads.value, mask,
                                                dropout.rate, layout.is_causal && !mask, scale);
  }
  if (attended.size(3) != head_width) attended = attended.narrow(3, 0, head_width);
  return layout.padded->queries.unpad(attended.transpose(1, 2).flatten(2));
}

// Makes the padding at the first call, and keeps it in the layout.
const PaddedLayout& padded(const AttentionLayout& layout, const at::Tensor& queries,
                           const at::Tensor& keys) {
  if (layout.padded) return *layout.padded;
  const auto padding = [&](RowRange AttentionGroup::* side, const at::Tensor& rows) {
    std::vector<RowRange> sequences;
    sequences.reserve(layout.groups.size());
    for (const AttentionGroup& group : layout.groups) sequences.push_back(group.*side);
    return Padding(sequences, rows.size(0), rows.device());
  };
  const Padding of_queries = padding(&AttentionGroup::queries, queries);
  layout.padded = std::make_shared<const PaddedLayout>(
      of_queries, queries.is_same(keys) ? of_queries : padding(&AttentionGroup::keys, keys));
  return *layout.padded;
}

at::Tensor attention(const at::Tensor& query, const at::Tensor& key_value,
                     const AttentionLayout& layout, const Dropout& dropout,
                     const Parameter* relative_positions) {
  const auto& [queries, keys] = padded(layout, query, key_value);
  const auto others = split_heads(keys.pad(key_value), 2, layout);
  return attend({.query = split_heads(queries.pad(query), 1, layout)[0],
                 .key = others[0],
                 .value = others[1]},
                query.size(1), layout, dropout, relative_positions);
}

at::Tensor self_attention(const at::Tensor& query_key_value, const AttentionLayout& layout,
                          const Dropout& dropout, const Parameter* relative_positions) {
  const Padding& padding = padded(layout, query_key_value, query_key_value).queries;
  const auto parts =
      split_heads(padding.pad(with_unshared_heads(query_key_value, layout)), 3, layout);
  return attend({.query = parts[0], .key = parts[1], .value = parts[2]},
                layout.query_columns(query_key_value.size(1)), layout, dropout, relative_positions);
}

// `direction` is 1, or -1 for the inverse rotation, which is also the gradient.
at::Tensor rotate_pairs(const at::Tensor& matrix, const Rotation& rotation, double direction) {
  const std::int64_t pairs = rotation.sines.size(1);
  // [rows, rotated heads, pairs]: the first or second number of each pair.
  const auto half = [&](const at::Tensor& whole, std::int64_t which) {
    const at::Tensor heads =
        whole.unflatten(1, {rotation.all_heads(), -1}).narrow(1, 0, rotation.rotated_heads());
    return rotation.interleaves ? heads.slice(2, which, 2 * pairs, 2)
                                : heads.narrow(2, which * pairs, pairs);
  };
  const at::Tensor sines = rotation.sines.unsqueeze(1);
  const at::Tensor cosines = rotation.cosines.unsqueeze(1);
  at::Tensor rotated = matrix.clone();
  half(rotated, 0).copy_(half(matrix, 0).mul(cosines).addcmul_(half(matrix, 1), sines, -direction));
  half(rotated, 1).copy_(half(matrix, 1).mul(cosines).addcmul_(half(matrix, 0), sines, direction));
  return rotated;
}

at::Tensor rotate(const at::Tensor& query_key_value, const Rotation& rotation) {
  return record(rotate_pairs(query_key_value.detach(), rotation, 1), {query_key_value},
                /*trains_parameters=*/false, [rotation](const at::Tensor& gradient) -> Operands {
                  return {rotate_pairs(gradient, rotation, -1)};
                });
}

at::Tensor gather_keys(const at::Tensor& cache, const CachedLayout& layout) {
  return cache.index_select(0, upload(layout.key_rows, cache.device()));
}

void store_in_cache(const at::Tensor& cache, std::span<const std::int32_t> rows,
                    const at::Tensor& key_value) {
  cache.index_copy_(0, upload(rows, cache.device()), key_value.slice(1, -cache.size(1)));
}

at::Tensor cached_attention(const at::Tensor& query, const at::Tensor& cache,
                            const CachedLayout& layout, const Parameter* relative_positions) {
  const at::Tensor key_value = unshared(gather_keys(cache, layout), layout);
  return reference::attention(query.narrow(1, 0, key_value.size(1) / 2), key_value, layout, {},
                              relative_positions);
}

at::Tensor cached_attention_weights(const at::Tensor& query, const at::Tensor& cache,
                                    const CachedLayout& layout, std::int64_t heads,
                                    std::int64_t first_head) {
  const std::int64_t head_width = query.size(1) / static_cast<std::int64_t>(layout.heads);
  const auto of_heads = [&](const at::Tensor& rows) {
    return rows.narrow(1, first_head * head_width, heads * head_width);
  };
  const auto split = [&](const at::Tensor& rows, const Padding& padding) {
    return padding.pad(rows.to(at::kFloat).contiguous())
        .unflatten(2, {heads, head_width})
        .transpose(1, 2);
  };
  const at::Tensor key_value = gather_keys(of_heads(cache), layout);
  const auto& [queries, keys] = padded(layout, query, key_value);
  const at::Tensor scores =
      split(of_heads(query), queries)
          .matmul(split(key_value, keys).transpose(2, 3))
          .div_(layout.is_scaled ? std::sqrt(static_cast<double>(head_width)) : 1);
  if (keys.is_token().defined())
    scores.masked_fill_(keys.is_token().logical_not(), -std::numeric_limits<float>::infinity());
  return queries.unpad(scores.softmax(3).mean(1));
}

}  // namespace

at::Tensor with_unshared_heads(const at::Tensor& query_key_value, const AttentionLayout& layout) {
  if (layout.heads_per_key == 1) return query_key_value;
  const std::int64_t width = layout.query_columns(query_key_value.size(1));
  return at::cat(
      {query_key_value.narrow(1, 0, width), unshared(query_key_value.slice(1, width), layout)}, 1);
}

void add_attention_ops(Backend& backend) {
  backend.attention = reference::attention;
  backend.self_attention = reference::self_attention;
  backend.rotate = reference::rotate;
  backend.store_in_cache = reference::store_in_cache;
  backend.cached_attention = reference::cached_attention;
  backend.cached_attention_weights = reference::cached_attention_weights;
  // A GPU's fused attention takes no larger batch.
  backend.footprint.most_pairs = 65535;
  backend.footprint.padded_head_multiple = kFusedHeadMultiple;
  backend.footprint.attention_bytes = [](const AttentionShape& /*shape*/) {
    return std::size_t{0};
  };
}

}  // namespace onmt::ops::reference
