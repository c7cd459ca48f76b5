#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/stack.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/ops/cpu/gemm/packed_weight.h"
#include "onmt/ops/cpu/gemm/panel_kernels.h"
#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/ops/dispatch.h"
#include "onmt/ops/ops.h"
#include "tests/device/test_device.h"
#include "tests/ops/twins.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

using ops::cpu::Multiplier;

// The numbers that a product of this type works with, by stock operators.
at::Tensor rounded_weight(const at::Tensor& weight, at::ScalarType type) {
  if (type != at::kChar) return weight.to(type).to(at::kDouble);
  const at::Tensor scale = weight.abs().amax(1, true).clamp_min(1e-20).reciprocal().mul(127);
  return weight.mul(scale).round().to(at::kDouble).div(scale);
}

at::Tensor rounded_input(const at::Tensor& input, at::ScalarType type, int largest_byte) {
  if (type != at::kChar) return input.to(type).to(at::kDouble);
  const at::Tensor lowest = input.amin(1, true);
  const at::Tensor step = input.amax(1, true).sub(lowest).div(largest_byte).clamp_min(1e-20);
  return input.sub(lowest).mul(step.reciprocal()).round().to(at::kDouble).mul(step).add(lowest);
}

TEST_CASE("a packed weight multiplies as its rounded numbers do") {
  const auto [rows, in, out] = GENERATE(table<std::int64_t, std::int64_t, std::int64_t>(
      {{1, 1, 1}, {3, 7, 5}, {7, 33, 41}, {14, 64, 96}, {301, 210, 77}}));
  const at::ScalarType type = GENERATE(at::kFloat, at::kChar, at::kBFloat16, at::kHalf);
  const Multiplier multiplier = GENERATE(Multiplier::panels, Multiplier::onednn);
  at::manual_seed(1);
  const at::Tensor weight = at::randn({out, in});
  const at::Tensor input = at::randn({rows, in});
  const at::Tensor bias = at::randn({out});
  if (rows > 1) {
    // Rows with no range, and with the largest sums that there can be.
    weight[0].zero_();
    weight[1].fill_(2);
    input[0].zero_();
    input[1].fill_(3)[0] = 0;
  }
  INFO(rows << " x " << in << " x " << out << " in " << type);
  const auto check = [&] {
    const ops::cpu::PackedWeight packed(weight, type, multiplier);
    const bool has_eight_bits =
        multiplier == Multiplier::panels && ops::cpu::panel_format().has_vnni;
    const at::Tensor expected =
        rounded_input(input, type, has_eight_bits ? 255 : 127).mm(rounded_weight(weight, type).t());
    const double tolerance = type == at::kChar ? 2e-4 : 1e-6;
    CHECK(relative_error(packed.apply(input, {}, false), expected) < tolerance);
    CHECK(relative_error(packed.apply(input, ops::cpu::view(bias), true),
                         expected.add(bias).relu()) < tolerance);
  };
  for_each_instruction_set(check);
  check();  // With VNNI, which only these kernels are compiled for.
}

TEST_CASE("a packed weight that is restored from copies of its parts gives the same bits") {
  const at::ScalarType type = GENERATE(at::kChar, ops::cpu::kInt4);
  const Multiplier multiplier = GENERATE(Multiplier::panels, Multiplier::onednn);
  const bool has_outliers = GENERATE(false, true);
  const at::Tensor gain = at::ones({130});
  gain[3] = 50;
  const at::Tensor input = at::randn({9, 130});
  const ops::cpu::PackedWeight packed(at::randn({77, 130}), type, multiplier,
                                      {.gain = gain, .has_outliers = has_outliers});
  ops::cpu::PackedParts parts = packed.parts();
  for (auto& [name, part] : parts) part = part.clone();
  const ops::cpu::PackedWeight restored(parts, type, 77, has_outliers);
  CHECK(restored.apply(input, {}, false).equal(packed.apply(input, {}, false)));
}

TEST_CASE("a row's product with a packed weight has the same bits in any batch") {
  at::manual_seed(1);
  const at::Tensor input = at::randn({23, 50});
  const ops::cpu::PackedWeight packed(at::randn({70, 50}), GENERATE(at::kFloat, at::kChar));
  CHECK(packed.apply(input, {}, false)
            .narrow(0, 9, 2)
            .equal(packed.apply(input.narrow(0, 9, 2), {}, false)));
}

TEST_CASE("leaving out an input's zeros changes no bit of its product with a packed weight") {
  at::manual_seed(1);
  const at::Tensor sparse = at::randn({130, 1030}).sub(1.8).relu();
  sparse[3].zero_();
  const at::Tensor weight = at::randn({70, 1030});
  const at::ScalarType type = GENERATE(at::kFloat, at::kChar);
  const auto check = [&] {
    const ops::cpu::PackedWeight packed(weight, type, Multiplier::panels);
    const at::Tensor together = packed.apply(sparse, {}, false);
    // Beside a dense row, the tiles multiply every word.
    for (const std::int64_t row : {0, 3, 50, 129})
      CHECK(packed.apply(at::stack({at::randn({1030}), sparse[row]}), {}, false)[1].equal(
          together[row]));
  };
  for_each_instruction_set(check);
  check();
}

TEST_CASE("in int8, a norm's few large gains do not drown the other features") {
  at::manual_seed(1);
  const at::Tensor gain = at::randn({200}).mul(0.1).add(1);
  const at::Tensor weight = at::randn({90, 200});
  const auto product = [&](const at::Tensor& input, const at::Tensor& known) {
    return ops::cpu::PackedWeight(weight, at::kChar, Multiplier::panels, {.gain = known})
        .apply(input, {}, false);
  };
  const at::Tensor even = at::randn({30, 200}).mul(gain);
  CHECK(product(even, gain).equal(product(even, {})));

  gain.narrow(0, 0, 3).mul_(60);
  gain[7] = 0;
  const at::Tensor uneven = at::randn({30, 200}).mul(gain);
  const at::Tensor exact = uneven.mm(weight.t());
  CHECK(relative_error(product(uneven, gain), exact) <
        relative_error(product(uneven, {}), exact) / 2);
}

TEST_CASE("in int8, a large value anywhere in a row does not drown the others") {
  const std::int64_t inputs = GENERATE(128, 200);
  const at::Tensor weight = at::randn({90, inputs});
  at::Tensor gain = at::ones({inputs});
  if (GENERATE(false, true)) gain[3] = 20;
  // Row i has its outlier in column i.
  const at::Tensor input = at::randn({128, inputs}).add(at::eye(128, inputs).mul(100));
  const auto error = [&](Multiplier multiplier, bool has_outliers) {
    const ops::cpu::PackedWeight packed(weight, at::kChar, multiplier,
                                        {.gain = gain, .has_outliers = has_outliers});
    return relative_error(packed.apply(input, {}, false), input.mm(weight.t()));
  };
  for_each_instruction_set(
      [&] { CHECK(error(Multiplier::panels, true) < error(Multiplier::panels, false) * 0.75); });
  CHECK(error(Multiplier::onednn, true) < error(Multiplier::onednn, false) * 0.75);
}

TEST_CASE("weights in 4 bits keep a grid exactly, and else err by a part of its step") {
  const std::int64_t inputs = GENERATE(64, 77);
  const at::Tensor input = at::randn({13, inputs});
  const auto product = [&](const at::Tensor& weight, at::ScalarType type) {
    return ops::cpu::PackedWeight(weight, type, Multiplier::panels).apply(input, {}, false);
  };
  // Each group of 32 has all of 16 values, which lie evenly from -127 on.
  const at::Tensor on_grid = at::arange(70 * inputs)
                                 .view({70, inputs})
                                 .mul(7)
                                 .remainder(16)
                                 .mul(10)
                                 .sub(127)
                                 .to(at::kFloat);
  const at::Tensor random = at::randn({70, inputs});
  const auto check = [&] {
    if (inputs == 64)
      CHECK(relative_error(product(on_grid, ops::cpu::kInt4), product(on_grid, at::kChar)) < 1e-5);
    const double error = relative_error(product(random, ops::cpu::kInt4), input.mm(random.t()));
    CHECK(error < 0.09);
    CHECK(error > 0.03);
  };
  for_each_instruction_set(check);
  check();
}

TEST_CASE("attention over a cache with shared heads equals its reference form", "[device]") {
  check_twins([&](OpInputs& inputs) {
    ops::CachedLayout layout;
    layout.heads = 6;
    layout.heads_per_key = 3;
    layout.groups = {{{0, 1}, {0, 1}}, {{1, 1}, {1, 5}}};
    layout.key_rows = {4, 3, 0, 1, 2, 4};
    return ops::cached_attention(inputs.random({2, 200}).to(inputs.type()),
                                 inputs.random({5, 80}).to(inputs.type()), layout);
  });
}

TEST_CASE("several threads can use one packed weight at once") {
  at::manual_seed(1);
  const at::Tensor input = at::randn({40, 300});
  const ops::cpu::PackedWeight packed(at::randn({200, 300}), GENERATE(at::kFloat, at::kChar),
                                      Multiplier::onednn);
  const at::Tensor expected = packed.apply(input, {}, false);
  std::vector<at::Tensor> results(8);
  parallel_for(results.size(), 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t index = begin; index < end; ++index)
      results[index] = packed.apply(input, {}, false);
  });
  for (const at::Tensor& result : results) CHECK(relative_error(result, expected) < 1e-6);
}

TEST_CASE("attention over a cache equals its reference form", "[device]") {
  const std::int64_t head_width = GENERATE(3, 40, 72, 130);
  const bool is_relative = GENERATE(false, true);
  check_twins([&](OpInputs& inputs) {
    ops::CachedLayout layout;
    layout.heads = 2;
    std::size_t queries = 0;
    for (const std::size_t keys : {1U, 6U, 21U, 1103U}) {
      const std::size_t count = is_relative ? 1 : 1 + (keys % 4);
      layout.groups.push_back({{queries, count}, {layout.key_rows.size(), keys}});
      for (std::size_t key = 0; key < keys; ++key)
        layout.key_rows.push_back(static_cast<std::int32_t>(((key * 7) + keys) % 25));
      queries += count;
    }
    const at::Tensor cache = inputs.random({25, 4 * head_width}).to(inputs.type());
    ops::store_in_cache(cache, std::vector{6, 2},
                        inputs.random({2, 6 * head_width})
                            .to(inputs.type())
                            .narrow(1, 2 * head_width, 4 * head_width));
    const ops::Parameter relative_positions{.value = inputs.random({7, head_width})};
    return ops::cached_attention(
        inputs.random({static_cast<std::int64_t>(queries), 2 * head_width}).to(inputs.type()),
        cache, layout, is_relative ? &relative_positions : nullptr);
  });
}

TEST_CASE("a bf16 cache serves fp32 queries as its rounded numbers would") {
  at::manual_seed(1);
  ops::CachedLayout layout;
  layout.heads = 2;
  layout.groups = {{{0, 2}, {0, 1}}, {{2, 3}, {1, 5}}};
  layout.key_rows = {4, 3, 0, 1, 2, 4};
  const at::Tensor projected = at::randn({5, 210});
  const at::Tensor rounded = projected.slice(1, 70).to(at::kBFloat16).to(at::kFloat);
  const at::Tensor expected = [&] {
    const ops::ReferenceOpsScope reference;
    return ops::cached_attention(projected, rounded.flip(0), layout);
  }();
  for_each_instruction_set([&] {
    const at::Tensor cache = at::randn({5, 140}).to(at::kBFloat16);
    ops::store_in_cache(cache, std::vector{4, 3, 2, 1, 0}, projected);
    CHECK(relative_error(ops::cached_attention(projected, cache, layout), expected) < 1e-5);
  });
}

TEST_CASE("attention's weights are the mean softmax of the first heads") {
  at::manual_seed(1);
  ops::CachedLayout layout;
  layout.heads = 3;
  layout.groups = {{{0, 2}, {0, 1}}, {{2, 1}, {1, 3}}};
  layout.key_rows = {4, 3, 0, 1};
  const at::Tensor query = at::randn({3, 12});
  const at::Tensor cache = at::randn({5, 24});
  const at::Tensor weights = ops::cached_attention_weights(query, cache, layout, 2);
  const at::Tensor products =
      at::stack({cache[3], cache[0], cache[1]}).narrow(1, 0, 12).mul(query[2]);
  const auto head = [&](std::int64_t index) {
    return products.narrow(1, 4 * index, 4).sum(1).div(2).softmax(0);
  };
  CHECK(relative_error(weights[2], head(0).add(head(1)).div(2)) < 1e-6);
  CHECK(relative_error(ops::cached_attention_weights(query, cache, layout, 1, 2)[2], head(2)) <
        1e-6);
  CHECK((weights[0][0].item<float>() == 1 && weights[0].sum().item<float>() == 1));
}

TEST_CASE("the best tokens are those of log-softmax and top-k, under each row's rule", "[device]") {
  const std::int64_t vocabulary = GENERATE(4, 263, 1031, 4101);
  const bool are_normalized = GENERATE(false, true);
  at::manual_seed(1);
  const at::Tensor scores = at::randn({3, vocabulary}).mul(GENERATE(1, 30)).sub(20);
  const auto first = scores[1].argmax().item<std::int32_t>();
  const std::vector<ops::TokenRule> rules{{}, {.banned = {first, 0}}, {.banned = {2}, .forced = 2}};
  std::vector<ops::ScoredToken> expected(15);
  {
    const ops::ReferenceOpsScope reference;
    ops::best_tokens(scores, are_normalized, rules, expected);
  }
  CHECK((expected[5].token != first && expected[10].token == 2));
  const auto check_on = [&](c10::Device device) {
    std::vector<ops::ScoredToken> found(expected.size());
    ops::best_tokens(scores.to(device), are_normalized, rules, found);
    for (std::size_t place = 0; place < found.size(); ++place) {
      const auto [token, log_probability] = expected[place];
      if (log_probability == ops::kImpossible) {
        CHECK(found[place].log_probability == ops::kImpossible);
        continue;
      }
      CHECK(found[place].token == token);
      CHECK(std::abs(found[place].log_probability - log_probability) <
            2e-6 * (1 + std::abs(log_probability)));
    }
  };
  for_each_instruction_set([&] { check_on(at::kCPU); });
  check_on(test_device());
}

TEST_CASE("a device samples the tokens that the host does", "[device]") {
  const std::int64_t vocabulary = GENERATE(6, 1031);
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16, at::kHalf);
  const ops::Sampling sampling =
      GENERATE(ops::Sampling{.temperature = 0.7}, ops::Sampling{.top_k = 1},
               ops::Sampling{.top_k = 9, .temperature = 2}, ops::Sampling{.top_p = 0.6});
  at::manual_seed(1);
  const at::Tensor scores = at::randn({6, vocabulary}).mul(3).to(type);
  const auto first = scores[1].argmax().item<std::int32_t>();
  std::vector<ops::TokenRule> rules{
      {}, {.banned = {first, 0}}, {.banned = {2}, .forced = 2}, {}, {}, {}};
  if (vocabulary == 6) rules[5].banned = {0, 1, 2, 3, 4, 5};
  const std::vector uniforms{0.0, 0.31, 0.5, 0.77, 0.999, 0.5};
  std::vector<ops::ScoredToken> expected(6);
  std::vector<ops::ScoredToken> found(6);
  ops::sample_tokens(scores, false, rules, uniforms, sampling, expected);
  ops::sample_tokens(scores.to(test_device()), false, rules, uniforms, sampling, found);
  for (std::size_t row = 0; row < found.size(); ++row) {
    CAPTURE(row, vocabulary, type, sampling.top_k, sampling.top_p);
    CHECK(found[row].token == expected[row].token);
    CHECK(std::abs(std::exp(found[row].log_probability) - std::exp(expected[row].log_probability)) <
          1e-5);
  }
}

TEST_CASE("the best tokens have the same bits when the logits come in slices") {
  at::manual_seed(1);
  const std::int64_t vocabulary = GENERATE(5, 512, 1031);
  const at::ScalarType type = GENERATE(at::kFloat, at::kChar);
  const at::Tensor hidden = at::randn({7, 30});
  const at::Tensor weight = at::randn({vocabulary, 30});
  const ops::Parameter bias{.value = at::randn({vocabulary})};
  std::vector<ops::TokenRule> rules(7, {.banned = {1}});
  rules[4].forced = 3;
  rules[2].forced = static_cast<std::int32_t>(vocabulary - 2);
  const ops::Parameter output{
      .packed = std::make_shared<ops::cpu::PackedWeight>(weight, type, Multiplier::panels)};
  std::vector<ops::ScoredToken> expected(21);
  ops::best_tokens(output.packed->apply(hidden, ops::cpu::view(bias.value), false), false, rules,
                   expected);
  std::vector<std::vector<ops::ScoredToken>> found(2, std::vector<ops::ScoredToken>(21));
  // Only a thread that works alone takes slices.
  parallel_for(2, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t index = begin; index < end; ++index)
      ops::best_tokens(hidden, ops::Linear{.weight = &output, .bias = &bias}, rules, found[index]);
  });
  for (std::size_t place = 0; place < expected.size(); ++place) {
    CHECK(found[0][place].token == expected[place].token);
    CHECK(found[1][place].log_probability == expected[place].log_probability);
  }
}

}  // namespace
}  // namespace onmt::test
