#include <ATen/ops/full_like.h>
#include <ATen/ops/ones.h>

#include <array>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <cstdint>

#include "onmt/ops/cuda/backend.h"
#include "onmt/ops/dispatch.h"
#include "tests/device/test_device.h"
#include "tests/ops/twins.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

TEST_CASE("a back end without an op falls back to the reference, op by op") {
  const ops::Backend backend =
      ops::with_fallback({.drop_out = [](const at::Tensor& input, const ops::Dropout& /*dropout*/) {
        return at::full_like(input, 7);
      }});
  CHECK(backend.drop_out(at::ones({1, 1}), {}).item<float>() == 7);

  OpInputs inputs(at::kFloat);
  const at::Tensor input = inputs.random({4, 3});
  const ops::Linear layer = inputs.layer(2, 3, /*has_bias=*/true);
  CHECK(relative_error(backend.linear(input, layer),
                       input.mm(layer.weight->value.t()).add(layer.bias->value)) < 1e-6);
}

// This fails when an op is added to the table but not to the reference or to with_fallback.
TEST_CASE("a back end without any op gets every op of the reference") {
  const ops::Backend backend = ops::with_fallback({});
  constexpr std::size_t kOps = offsetof(ops::Backend, footprint) / sizeof(void*);
  struct Table {
    std::array<std::uintptr_t, kOps> functions;
    ops::Footprint footprint;
  };
  const auto functions = std::bit_cast<Table>(backend).functions;
  CHECK(functions == std::bit_cast<Table>(ops::reference_backend()).functions);
  for (const std::uintptr_t function : functions) CHECK(function != 0);
  CHECK(backend.footprint.row_multiple(at::kHalf) == 64);
  CHECK(backend.footprint.attention_bytes({.longest = 9, .head_width = 8}) == 0);
}

TEST_CASE("an op that falls back brings its own sizes and limits, and no others") {
  const ops::Backend& cpu = ops::choose_backend(at::kCPU, at::kFloat);
  ops::Backend partial = cpu;
  partial.chunk_loss = nullptr;
  const ops::Footprint footprint = ops::with_fallback(partial).footprint;
  // A chunk of 2,048 rows, as fp32 logits and as log-probabilities.
  CHECK(footprint.loss_bytes({.rows = 5000, .width = 8, .vocabulary = 100}, at::kFloat,
                             /*trains=*/true) == std::size_t{2048} * 100 * 8);
  CHECK(footprint.most_pairs == cpu.footprint.most_pairs);
  CHECK((footprint.attention_bytes == cpu.footprint.attention_bytes));
  CHECK(!footprint.stores_masks);

  partial.self_attention = nullptr;
  CHECK(ops::with_fallback(partial).footprint.most_pairs == 65535);
}

TEST_CASE("the tuned kernels serve the CPU in fp32 and bf16, and the CUDA back end a device") {
  const ops::Backend* reference = &ops::reference_backend();
  const ops::Backend* cpu = &ops::choose_backend(at::kCPU, at::kFloat);
  CHECK((cpu->linear != reference->linear));
  CHECK(&ops::choose_backend(at::kCPU, at::kBFloat16) == cpu);
  CHECK(&ops::choose_backend(at::kCPU, at::kHalf) == reference);
  CHECK((ops::choose_backend(test_device(), at::kHalf).linear == ops::cuda::make_backend().linear));

  const at::Tensor stream = at::ones({1, 1});
  CHECK(!ops::reference_scope_for(at::kCPU, at::kBFloat16));
  {
    const auto in_fp16 = ops::reference_scope_for(at::kCPU, at::kHalf);
    CHECK(&ops::backend_of(stream) == reference);
  }
  CHECK(&ops::backend_of(stream) == cpu);
}

}  // namespace
}  // namespace onmt::test
