#include "onmt/ops/cpu/sparse_feed_forward.h"

#include <ATen/Context.h>
#include <ATen/ops/randn.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "onmt/ops/dispatch.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/workspace.h"
#include "tests/ops/twins.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

using ops::cpu::ActiveUnits;

TEST_CASE("a feed-forward layer with few active units matches the reference form") {
  const std::int64_t width = GENERATE(13, 203);
  const double rate = GENERATE(0.0, 0.3);
  const bool has_outer_bias = GENERATE(false, true);
  constexpr std::int64_t kRows = 211;
  const auto results = [&] {
    at::manual_seed(1);
    OpInputs inputs(at::kFloat);
    const at::Tensor input = inputs.activation(kRows, width, at::kFloat);
    const ops::Linear inner = inputs.layer(77, width, true);
    const ops::Linear outer = inputs.layer(width, 77, has_outer_bias);
    const at::Tensor sums = input.detach().mm(inner.weight->value.t());
    inner.bias->value.fill_(sums.std().mul(-2));
    REQUIRE(ActiveUnits::of(sums.add(inner.bias->value).relu(), width).has_value());
    const at::Tensor output = OpInputs::differentiate(
        ops::feed_forward(input, inner, outer, inputs.dropout(rate, kRows)));
    std::vector<at::Tensor> all = inputs.gradients();
    all.push_back(output.detach());
    return all;
  };
  const std::vector<at::Tensor> expected = [&] {
    const ops::ReferenceOpsScope scope;
    return results();
  }();
  for_each_instruction_set([&] {
    for (std::size_t at = 0; const at::Tensor& result : results()) {
      CAPTURE(width, rate, at);
      CHECK(relative_error(result, expected[at++]) < 1e-5);
    }
  });
}

TEST_CASE("only a tall fp32 matrix with few entries is compressed") {
  at::manual_seed(1);
  const at::Tensor sparse = at::randn({64, 50}).sub(2).relu();
  CHECK(ActiveUnits::of(sparse, 64).has_value());
  CHECK(ActiveUnits::of(sparse.mul(0), 64).has_value());
  CHECK_FALSE(ActiveUnits::of(sparse, 65).has_value());
  CHECK_FALSE(ActiveUnits::of(sparse.to(at::kBFloat16), 64).has_value());
  CHECK_FALSE(ActiveUnits::of(sparse, 1).has_value());
  {
    Workspace workspace;
    const Workspace::Use use(workspace);
    CHECK_FALSE(ActiveUnits::of(sparse, 64).has_value());
  }
  // The sample of every fourth row would miss these.
  sparse.slice(0, 1, 64, 4).fill_(1);
  CHECK_FALSE(ActiveUnits::of(sparse, 64).has_value());
}

}  // namespace
}  // namespace onmt::test
