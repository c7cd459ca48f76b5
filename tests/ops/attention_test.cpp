#include <ATen/ops/randn.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/ops/ops.h"
#include "tests/device/test_device.h"
#include "tests/ops/twins.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

constexpr std::int64_t kFillerRows = 3;

ops::AttentionLayout layout_of(const std::vector<std::size_t>& queries,
                               const std::vector<std::size_t>& keys, bool is_causal) {
  ops::AttentionLayout layout{.heads = 2, .is_causal = is_causal};
  ops::AttentionGroup group;
  for (std::size_t index = 0; index < queries.size(); ++index) {
    group = {.queries = {.begin = group.queries.end(), .count = queries[index]},
             .keys = {.begin = group.keys.end(), .count = keys[index]}};
    layout.groups.push_back(group);
  }
  return layout;
}

// A layout keeps indices on the device that it was used on.
ops::AttentionLayout unused(const ops::AttentionLayout& layout) {
  return {.groups = layout.groups, .heads = layout.heads, .is_causal = layout.is_causal};
}

std::int64_t rows_through(ops::RowRange last) {
  return static_cast<std::int64_t>(last.end()) + kFillerRows;
}

TEST_CASE("self-attention and its gradient match the reference form", "[device]") {
  const std::int64_t width = GENERATE(2, 14, 64, 80);
  const double rate = GENERATE(0.0, 0.25);
  // The longest takes three blocks of queries.
  const std::vector<std::size_t> lengths{1, 16, 5, 101, 17};
  const auto layout = layout_of(lengths, lengths, /*is_causal=*/GENERATE(false, true));
  const std::int64_t rows = rows_through(layout.groups.back().queries);
  check_twins([&](OpInputs& inputs) {
    return OpInputs::differentiate(
        ops::self_attention(inputs.activation(rows, 3 * width, inputs.type()), unused(layout),
                            inputs.dropout(rate, rows)));
  });
}

TEST_CASE("shared heads and a window match attention that is written out", "[device]") {
  const std::int64_t window = GENERATE(0, 1, 50);
  const auto make_layout = [&] {
    auto layout = layout_of({101}, {101}, /*is_causal=*/true);
    layout.heads = 6;
    layout.heads_per_key = 3;
    layout.window = static_cast<std::size_t>(window);
    return layout;
  };
  const at::Tensor projected = at::randn({101, 40});
  const at::Tensor attended = ops::self_attention(projected, make_layout(), {});
  const auto head = [](const at::Tensor& rows, std::int64_t index) {
    return rows.narrow(1, 4 * index, 4);
  };
  for (std::int64_t index = 0; index < 6; ++index) {
    for (const std::int64_t query : {0, 49, 50, 100}) {
      const at::Tensor seen = projected.slice(
          0, window == 0 ? 0 : std::max<std::int64_t>(query + 1 - window, 0), query + 1);
      const at::Tensor weights =
          head(seen, 6 + (index / 3)).mv(head(projected, index)[query]).div(2).softmax(0);
      CHECK(relative_error(head(attended, index)[query],
                           weights.matmul(head(seen, 8 + (index / 3)))) < 1e-5);
    }
  }
  check_twins(
      [&](OpInputs& inputs) {
        const at::Tensor angles = inputs.random({104, 2});
        const at::Tensor rotated = ops::rotate(
            inputs.activation(104, 40, inputs.type()),
            {.sines = angles.sin(), .cosines = angles.cos(), .heads = 6, .heads_per_key = 3});
        return OpInputs::differentiate(
            ops::self_attention(rotated, make_layout(), inputs.dropout(0.25, 104)));
      },
      /*has_cuda_kernel=*/window == 0);
}

TEST_CASE("attention to other rows and its gradients match the reference form", "[device]") {
  const std::int64_t width = GENERATE(14, 64);
  const double rate = GENERATE(0.0, 0.25);
  const auto layout = layout_of({3, 60, 1, 9}, {33, 2, 70, 1}, /*is_causal=*/false);
  const std::int64_t rows = rows_through(layout.groups.back().queries);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor query = inputs.activation(rows, width, inputs.type());
    const at::Tensor key_value =
        inputs.activation(rows_through(layout.groups.back().keys), 2 * width, inputs.type());
    return OpInputs::differentiate(
        ops::attention(query, key_value, unused(layout), inputs.dropout(rate, rows)));
  });
}

TEST_CASE("attention stays right when scores are far apart", "[device]") {
  const auto layout = layout_of({20}, {20}, /*is_causal=*/true);
  check_twins([&](OpInputs& inputs) {
    return ops::self_attention(inputs.random({20, 24}).mul(30).to(inputs.type()), unused(layout),
                               {});
  });
}

TEST_CASE("a NaN in one sentence's attention shows there and nowhere else", "[device]") {
  const at::Tensor input = at::randn({9, 12});
  input[1][0] = std::nan("");
  const at::Tensor output =
      ops::self_attention(input.to(GENERATE(c10::Device(at::kCPU), test_device())),
                          layout_of({4, 5}, {4, 5}, /*is_causal=*/false), {})
          .cpu();
  CHECK(output[1].isnan().any().item<bool>());
  CHECK(output.slice(0, 4).isfinite().all().item<bool>());
}

TEST_CASE("relative positions and their gradient match the reference form", "[device]") {
  const std::vector<std::size_t> lengths{1, 53, 5};
  const auto layout = layout_of(lengths, lengths, /*is_causal=*/GENERATE(false, true));
  const std::int64_t rows = rows_through(layout.groups.back().queries);
  check_twins(
      [&](OpInputs& inputs) {
        const at::Tensor projected = inputs.activation(rows, 66, inputs.type());
        return OpInputs::differentiate(ops::self_attention(
            projected, unused(layout), inputs.dropout(0.25, rows), inputs.parameter({19, 11})));
      },
      /*has_cuda_kernel=*/false);
}

TEST_CASE("biases of bucketed distances and their gradient match the reference form", "[device]") {
  const std::vector<std::size_t> lengths{1, 53, 5};
  const auto plain = layout_of(lengths, lengths, /*is_causal=*/GENERATE(false, true));
  const bool is_scaled = GENERATE(false, true);
  const std::int64_t rows = rows_through(plain.groups.back().queries);
  check_twins([&](OpInputs& inputs) {
    const ops::DistanceBuckets buckets{.values = {4, 4, 3, 1, 0, 2, 5, 5, 6}};
    ops::AttentionLayout layout = unused(plain);
    layout.is_scaled = is_scaled;
    layout.buckets = &buckets;
    const at::Tensor projected = inputs.activation(rows, 30, inputs.type());
    return OpInputs::differentiate(ops::self_attention(
        projected, layout, inputs.dropout(0.25, rows), inputs.parameter({7, 2})));
  });
}

TEST_CASE("attention matches the reference form at and past the CUDA kernel's limits", "[device]") {
  const auto [length, head_width] =
      GENERATE(table<std::size_t, std::int64_t>({{128, 64}, {129, 4}, {3, 65}}));
  const auto layout = layout_of({length, 2}, {length, 2}, /*is_causal=*/true);
  const std::int64_t rows = rows_through(layout.groups.back().queries);
  check_twins(
      [&](OpInputs& inputs) {
        return OpInputs::differentiate(
            ops::self_attention(inputs.activation(rows, 6 * head_width, inputs.type()),
                                unused(layout), inputs.dropout(0.25, rows)));
      },
      /*has_cuda_kernel=*/length == 128);
}

TEST_CASE("rotary positions and their gradient match the reference form", "[device]") {
  const bool interleaves = GENERATE(false, true);
  const std::int64_t pairs = GENERATE(2, 5);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor angles = inputs.random({41, pairs});
    return OpInputs::differentiate(ops::rotate(
        inputs.activation(41, 90, inputs.type()),
        {.sines = angles.sin(), .cosines = angles.cos(), .heads = 3, .interleaves = interleaves}));
  });
}

}  // namespace
}  // namespace onmt::test
