#include <ATen/ops/cat.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "onmt/ops/ops.h"
#include "tests/ops/twins.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

TEST_CASE("the recurrent cells and their gradients match the reference form", "[device]") {
  const std::int64_t width = GENERATE(3, 37);
  const bool is_lstm = GENERATE(true, false);
  check_twins([&](OpInputs& inputs) {
    const std::int64_t gates = (is_lstm ? 4 : 3) * width;
    const at::Tensor from_input = inputs.activation(5, gates, inputs.type());
    const at::Tensor from_state = inputs.activation(5, gates, inputs.type());
    const at::Tensor earlier = inputs.activation(5, width, at::kFloat);
    const auto next = (is_lstm ? ops::lstm_step : ops::gru_step)(from_input, from_state, earlier);
    return OpInputs::differentiate(is_lstm ? at::cat({next.hidden, next.cell}) : next.hidden);
  });
}

TEST_CASE("an SSRU and its gradient match the reference form", "[device]") {
  const std::int64_t width = GENERATE(3, 150);
  const ops::AttentionLayout layout{
      .groups = {{{0, 21}, {0, 21}}, {{21, 1}, {21, 1}}, {{22, 5}, {22, 5}}}};
  check_twins([&](OpInputs& inputs) {
    return OpInputs::differentiate(
        ops::ssru(inputs.activation(30, 2 * width, inputs.type()), layout));
  });
}

TEST_CASE("an SSRU computes the formula of its paper, whole or a step at a time") {
  const auto scope = GENERATE(false, true) ? std::make_unique<ops::ReferenceOpsScope>() : nullptr;
  const at::Tensor projected = OpInputs(at::kFloat).random({6, 22}).mul(3);
  const at::Tensor whole = ops::ssru(projected, {.groups = {{{0, 6}, {0, 6}}}});
  const at::Tensor cache = OpInputs(at::kFloat).random({6, 13});
  at::Tensor cell = projected[0].slice(0, 11).mul(0);
  for (std::int32_t row = 0; row < 6; ++row) {
    const at::Tensor forget = projected[row].slice(0, 11).sigmoid();
    cell = forget.mul(cell).add(forget.neg().add(1).mul(projected[row].slice(0, 0, 11)));
    CHECK(relative_error(whole[row], cell.relu()) < 1e-5);
    const at::Tensor step = ops::cached_ssru(projected.narrow(0, row, 1), cache,
                                             std::vector{row - 1}, std::vector{row});
    CHECK(relative_error(step[0], cell.relu()) < 1e-5);
  }
}

TEST_CASE("attention to the source, over several steps, matches the reference form", "[device]") {
  const std::int64_t width = GENERATE(3, 19);
  const bool is_additive = GENERATE(true, false);
  check_twins([&](OpInputs& inputs) {
    const at::Tensor keys = inputs.activation(30, width, inputs.type());
    const at::Tensor values = inputs.activation(30, width, at::kFloat);
    const ops::SourceAttention attention(
        keys, values,
        {{.begin = 5, .count = 21}, {.begin = 0, .count = 1}, {.begin = 1, .count = 4}},
        is_additive ? inputs.parameter({1, width}) : nullptr);
    std::vector<at::Tensor> contexts;
    for (const std::int64_t rows : {3, 3, 1})
      contexts.push_back(attention(inputs.activation(rows, width, at::kFloat)));
    return OpInputs::differentiate(at::cat(contexts));
  });
}

TEST_CASE("a linear layer in a recurrence has the gradients of one applied anew", "[device]") {
  // The rows fill the gathering twice, and leave a rest.
  const auto recur = [](OpInputs& inputs, bool gathers) {
    const ops::Linear layer = inputs.layer(7, 7, /*has_bias=*/true);
    const ops::StepLinear step(layer, 300);
    at::Tensor state = inputs.activation(300, 7, inputs.type());
    for (int count = 0; count < 5; ++count)
      state = gathers ? step(state) : ops::linear(state, layer);
    return OpInputs::differentiate(state);
  };
  check_twins([&](OpInputs& inputs) { return recur(inputs, true); });
  const auto gradients = [&](bool gathers) {
    OpInputs inputs(at::kFloat);
    recur(inputs, gathers);
    return inputs.gradients();
  };
  const auto gathered = gradients(true);
  const auto expected = gradients(false);
  for (std::size_t index = 0; index < expected.size(); ++index)
    CHECK(relative_error(gathered[index], expected[index]) < 1e-5);
}

}  // namespace
}  // namespace onmt::test
