// The CUDA forms of attention in training and in the encoder, and of rotary positions.

#include <c10/core/GradMode.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "onmt/ops/base/record.h"
#include "onmt/ops/base/uploads.h"
#include "onmt/ops/cuda/backend.h"
#include "onmt/ops/dispatch.h"
#include "onmt/ops/reference/backend.h"

namespace onmt::ops::cuda {
namespace {

// Our kernels read a sentence's keys again for every few queries. Longer sentences go to LibTorch's
// fused attention, whose tiles are larger, in spite of its padding.
constexpr std::size_t kLongestSentence = 128;

bool has_kernel_for(const AttentionLayout& layout, std::int64_t width,
                    const Parameter* relative_positions) {
  return (relative_positions == nullptr || layout.buckets != nullptr) && !layout.slides() &&
         static_cast<std::size_t>(width) <= layout.heads * Attend::kWidestHead &&
         std::ranges::all_of(layout.groups, [](const AttentionGroup& group) {
           return std::max(group.queries.count, group.keys.count) <= kLongestSentence;
         });
}

// The queries are the first columns of the first matrix, and the keys and values are the last
// columns of the last.
QueryKeyValue split_views(const Operands& matrices, int width) {
  const Matrix others = view(matrices[1].defined() ? matrices[1] : matrices[0]);
  return {.query = view(matrices[0]).of_columns(0, width),
          .key = others.of_columns(others.columns - (2 * width), width),
          .value = others.of_columns(others.columns - width, width)};
}

// The arguments for tensor cores, if those can do the work. The matrices that the op makes are
// aligned if its inputs are.
std::optional<AttendOnTensorCores> on_tensor_cores(const Attend& arguments,
                                                   const AttentionLayout& layout) {
  const auto is_aligned = [](const Matrix& matrix) {
    return reinterpret_cast<std::uintptr_t>(matrix.data) % 16 == 0 && matrix.stride % 8 == 0;
  };
  if (arguments.output.type == Type::fp32 || arguments.biases.table.exists() ||
      arguments.output.columns % (8 * arguments.heads) != 0 ||
      !is_aligned(arguments.inputs.query) || !is_aligned(arguments.inputs.key))
    return std::nullopt;
  AttendOnTensorCores kernel{arguments};
  const auto strips_in = [](RowRange rows) {
    return static_cast<int>(parts_in(static_cast<int>(rows.count), AttendOnTensorCores::kRows));
  };
  for (const auto& [queries, keys] : layout.groups) {
    kernel.query_strips = std::max(kernel.query_strips, strips_in(queries));
    kernel.key_strips = std::max(kernel.key_strips, strips_in(keys));
  }
  return kernel;
}

at::Tensor attend(const Operands& inputs, std::int64_t width, const AttentionLayout& layout,
                  const Dropout& dropout, const Parameter* biases) {
  const at::Tensor& first = inputs[0];
  const at::Tensor groups = groups_on(first.device(), layout);
  const at::Tensor output = empty_beside(first, {first.size(0), width}, first.scalar_type());
  const auto heads = static_cast<int>(layout.heads);
  const at::Tensor log_totals = at::GradMode::is_enabled()
                                    ? empty_beside(first, {first.size(0), heads}, at::kFloat)
                                    : at::Tensor();
  const Attend arguments{.output = view(output),
                         .log_totals = view(log_totals),
                         .inputs = split_views(inputs, static_cast<int>(width)),
                         .groups = indices_in(groups),
                         .group_count = static_cast<int>(layout.groups.size()),
                         .heads = heads,
                         .is_causal = layout.is_causal,
                         .scale = layout.scale(static_cast<std::size_t>(width / heads)),
                         .biases = biases_of(layout, biases),
                         .mask = mask_of(dropout, first.device())};
  const std::optional<AttendOnTensorCores> fast = on_tensor_cores(arguments, layout);
  launch(fast ? Kernel(*fast) : Kernel(arguments));
  return record(
      output, inputs, trains(biases),
      [arguments, fast, inputs, biases,
       pointed_to = std::tuple(output, log_totals, groups, dropout)](const at::Tensor& gradient) {
        Operands results = inputs;
        for (at::Tensor& result : results) {
          if (result.defined()) result = empty_beside(result, result.sizes(), result.scalar_type());
        }
        const QueryKeyValue gradients = split_views(results, arguments.output.columns);
        if (fast) {
          launch(AttendOnTensorCoresBackward{*fast, view(gradient), gradients});
        } else {
          launch(AttendBackward{arguments, view(gradient), gradients,
                                trains(biases) ? view(biases->gradient) : Matrix{}});
        }
        return results;
      });
}

at::Tensor attention(const at::Tensor& query, const at::Tensor& key_value,
                     const AttentionLayout& layout, const Dropout& dropout,
                     const Parameter* relative_positions) {
  if (!has_kernel_for(layout, query.size(1), relative_positions))
    return reference_backend().attention(query, key_value, layout, dropout, relative_positions);
  return attend({query, key_value}, query.size(1), layout, dropout, relative_positions);
}

at::Tensor self_attention(const at::Tensor& query_key_value, const AttentionLayout& layout,
                          const Dropout& dropout, const Parameter* relative_positions) {
  const std::int64_t width = layout.query_columns(query_key_value.size(1));
  if (!has_kernel_for(layout, width, relative_positions))
    return reference_backend().self_attention(query_key_value, layout, dropout, relative_positions);
  // A block writes one head's gradients, so it cannot share its keys with another.
  return attend({reference::with_unshared_heads(query_key_value, layout)}, width, layout, dropout,
                relative_positions);
}

at::Tensor rotated(const at::Tensor& input, const Rotation& rotation, float direction) {
  at::Tensor output = empty_beside(input, input.sizes(), input.scalar_type());
  launch(Rotate{.output = view(output),
                .input = view(input),
                .sines = view(rotation.sines),
                .cosines = view(rotation.cosines),
                .head_width = static_cast<int>(input.size(1) / rotation.all_heads()),
                .heads = static_cast<int>(rotation.rotated_heads()),
                .interleaves = rotation.interleaves,
                .direction = direction});
  return output;
}

at::Tensor rotate(const at::Tensor& query_key_value, const Rotation& rotation) {
  return record(rotated(query_key_value, rotation, 1), {query_key_value},
                /*trains_parameters=*/false, [rotation](const at::Tensor& gradient) -> Operands {
                  return {rotated(gradient, rotation, -1)};
                });
}

// The backward pass of LibTorch's flash attention sums the queries' gradient in fp32, for whole
// tiles of queries and of columns, and holds one more number for each of those queries.
std::size_t flash_workspace_bytes(const AttentionShape& shape) {
  const auto rounded = [](std::size_t count, std::size_t multiple) {
    return (count + multiple - 1) / multiple * multiple;
  };
  return shape.padded_heads * rounded(shape.longest, 128) * (rounded(shape.head_width, 32) + 1) *
         sizeof(float);
}

}  // namespace

at::Tensor groups_on(at::Device device, const AttentionLayout& layout) {
  if (!layout.on_device) {
    std::vector<std::int32_t> list;
    for (const auto& [queries, keys] : layout.groups) {
      for (const std::size_t number : {queries.begin, queries.count, keys.begin, keys.count})
        list.push_back(static_cast<std::int32_t>(number));
    }
    layout.on_device = std::make_shared<const DeviceCopy>(device_indices(list, device));
  }
  return layout.on_device->indices;
}

PositionBiases biases_of(const AttentionLayout& layout, const Parameter* table) {
  if (table == nullptr) return {};
  return {.table = view(table->value),
          .buckets = indices_in(device_buckets(*layout.buckets, table->value.device())),
          .farthest = static_cast<int>(layout.buckets->values.size() / 2)};
}

void add_attention_ops(Backend& backend) {
  backend.attention = cuda::attention;
  backend.self_attention = cuda::self_attention;
  backend.rotate = cuda::rotate;
  backend.footprint.most_pairs = reference_backend().footprint.most_pairs;
  backend.footprint.padded_head_multiple = reference_backend().footprint.padded_head_multiple;
  backend.footprint.longest_unpadded = kLongestSentence;
  backend.footprint.widest_unpadded_head = Attend::kWidestHead;
  backend.footprint.attention_bytes = flash_workspace_bytes;
}

}  // namespace onmt::ops::cuda
