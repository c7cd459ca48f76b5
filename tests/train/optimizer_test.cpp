#include <ATen/ops/tensor.h>

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "onmt/runtime/allocator.h"
#include "onmt/train/optim/optimizer.h"
#include "onmt/train/optim/schedule.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

bool is_near(double actual, double expected) {
  return std::abs(actual - expected) <= 1e-3 * std::abs(expected);
}

struct TwoNumbers {
  TwoNumbers() {
    parameters.fill(initial_weights({.method = InitMethod::transformer}, 1));
    parameters.make_trainable([](const ops::Parameter&) { return true; });
  }
  void update(Optimizer& optimizer, float first, float second) const {
    parameter.gradient.add_(at::tensor({first, second}));
    optimizer.update(0.1, std::hypot(first, second));
  }
  [[nodiscard]] bool are(double first, double second) const {
    return relative_error(parameter.value, at::tensor({first, second})) < 1e-6;
  }

  ParameterSet parameters{at::kFloat};
  const ops::Parameter& parameter = *parameters.add("p", ParameterRole::bias, {2});
};

TEST_CASE_METHOD(TwoNumbers, "the optimizers make the textbook updates, after clipping") {
  SECTION("SGD") {
    Optimizer optimizer({.name = "sgd", .max_grad_norm = 1}, parameters);
    update(optimizer, 3, 4);         // Clipped to (0.6, 0.8).
    update(optimizer, 0.5F, -0.5F);  // Within the limit.
    CHECK(are(-0.11, -0.03));
  }
  SECTION("Adam") {
    Optimizer optimizer({.name = "adam", .max_grad_norm = 5, .beta1 = 0.5, .beta2 = 0.5},
                        parameters);
    update(optimizer, 30, 40);  // Clipped to (3, 4); a first update moves by the rate.
    update(optimizer, 0, -4);   // Corrected means (1, -4/3) and mean squares (3, 16).
    CHECK(are(-0.1 - (0.1 / std::sqrt(3.0)), -0.1 + (0.1 / 3)));
  }
}

TEST_CASE_METHOD(TwoNumbers, "weight decay joins the gradient, except in AdamW") {
  parameter.value.fill_(2);
  const auto step = [&](std::string_view name, bool decouples) {
    Optimizer optimizer(
        {.name = name, .max_grad_norm = 0, .weight_decay = 0.5, .decouples_decay = decouples},
        parameters);
    update(optimizer, 3, -0.5F);  // With the decay, (4, 0.5).
  };
  SECTION("SGD") {
    step("sgd", false);
    CHECK(are(1.6, 1.95));
  }
  SECTION("Adam") {
    step("adam", false);
    CHECK(are(1.9, 1.9));
  }
  SECTION("AdamW") {
    step("adam", true);
    CHECK(are(1.9 - 0.1, 1.9 + 0.1));
  }
}

TEST_CASE_METHOD(TwoNumbers, "the moving average forgets fast at first, and is only lent out") {
  WeightAverage average({.decay = 0.65, .every = 2}, parameters);
  for (int number = 1; number <= 5; ++number) {
    parameter.value.fill_(number);
    average.update(number);
  }
  {
    const WeightAverage::InUse averaged(average);
    // Updates 3 and 5 count, with 9 / 13 and then with 0.65, which is above 9 / 15.
    const double expected = (0.35 * (1 + (2 * 9.0 / 13))) + (0.65 * 5);
    CHECK(are(expected, expected));
  }
  CHECK(are(5, 5));
  CHECK(!parameter.gradient.any().item<bool>());
}

TEST_CASE("every optimizer holds the memory that it plans for, and none for frozen weights") {
  install_cpu_allocator();
  ParameterSet parameters(at::kFloat);
  parameters.add_linear("trained", ParameterRole::weight, 300, 70, /*has_bias=*/true);
  parameters.add("frozen", ParameterRole::weight, {900, 900});
  parameters.make_trainable([](const ops::Parameter& each) { return each.name != "frozen"; });
  for (const OptimizerRow& row : kOptimizers) {
    INFO(row.info.name);
    const std::uint64_t before = live_tensor_bytes();
    const Optimizer optimizer({.name = row.info.name}, parameters);
    const std::uint64_t taken = live_tensor_bytes() - before;
    CHECK(taken == Optimizer::bytes_for({.name = row.info.name}, parameters));
    CHECK(taken < sizeof(float) * 900 * 900);
  }
}

TEST_CASE("every optimizer updates all of a large weight, with little more memory") {
  install_cpu_allocator();
  for (const OptimizerRow& row : kOptimizers) {
    INFO(row.info.name);
    ParameterSet parameters(at::kBFloat16);
    const ops::Parameter& large = *parameters.add("large", ParameterRole::weight, {1100, 1000});
    const ops::Parameter& idle = *parameters.add("idle", ParameterRole::adapter_down, {4, 8});
    parameters.make_trainable([](const ops::Parameter&) { return true; });
    parameters.fill([](const ops::Parameter&, const at::Tensor& values) { values.fill_(1); });
    Optimizer optimizer({.name = row.info.name, .max_grad_norm = 0}, parameters);
    large.gradient.fill_(0.5);
    const std::uint64_t before = live_tensor_bytes();
    take_peak_tensor_bytes();
    optimizer.update(/*rate=*/4, /*gradient_norm=*/1);
    CHECK(take_peak_tensor_bytes() - before < large.value.nbytes() / 8);

    CHECK(large.value.max().item<double>() < 0.99);
    CHECK(large.value.max().sub(large.value.min()).item<double>() < 1e-4);
    CHECK(large.compute_weight.equal(large.value.to(at::kBFloat16)));
    CHECK(idle.value.eq(1).all().item<bool>());
    CHECK_FALSE(parameters.gradients().any().item<bool>());
  }
}

TEST_CASE_METHOD(TwoNumbers,
                 "every optimizer but Muon adds the weight decay to the clipped gradient") {
  for (const OptimizerRow& row : kOptimizers) {
    if (row.info.name == "muon") continue;  // Its decay is held to PyTorch's.
    INFO(row.info.name);
    parameter.value.fill_(2);
    Optimizer plain({.name = row.info.name}, parameters);
    update(plain, 1.6F, 0.2F);
    const at::Tensor expected = parameter.value.clone();
    parameter.value.fill_(2);
    Optimizer decaying({.name = row.info.name, .max_grad_norm = 1, .weight_decay = 0.5},
                       parameters);
    update(decaying, 3, -4);  // Clipped to (0.6, -0.8).
    CHECK(relative_error(parameter.value, expected) < 1e-6);
  }
}

TEST_CASE("an optimizer's aliases lead to its row") {
  CHECK(optimizer_named("sgd") == "sgd");
  CHECK(optimizer_named("pagedadamw8bit") == "adam");
  CHECK(optimizer_named("ada").empty());
}

TEST_CASE("the schedules give their published rates") {
  ScheduleOptions schedule{
      .method = DecayMethod::noam, .learning_rate = 2, .warmup_steps = 8000, .hidden_size = 512};
  CHECK(is_near(learning_rate(schedule, 8000), 9.88e-4));
  CHECK(is_near(learning_rate(schedule, 800), 9.88e-5));
  CHECK(is_near(learning_rate(schedule, 32000), 4.94e-4));
  schedule.method = DecayMethod::noam_stepwise;
  schedule.start_decay_steps = 22000;
  CHECK(is_near(learning_rate(schedule, 32000), 4.94e-4 / 4));
  schedule = {.method = DecayMethod::inverse_sqrt, .learning_rate = 0.005, .warmup_steps = 2000};
  CHECK(is_near(learning_rate(schedule, 500), 0.00125));
  CHECK(is_near(learning_rate(schedule, 8000), 0.0025));
  schedule = {.method = DecayMethod::rsqrt, .warmup_steps = 100};
  CHECK(is_near(learning_rate(schedule, 1), 0.1));
  CHECK(is_near(learning_rate(schedule, 400), 0.05));
  schedule = {.method = DecayMethod::cosine, .warmup_steps = 100, .last_step = 400};
  CHECK(is_near(learning_rate(schedule, 50), 0.5));
  CHECK(is_near(learning_rate(schedule, 200), 0.75));
  CHECK(learning_rate(schedule, 400) < 1e-12);
  CHECK(learning_rate({}, 49999) == 1);
  CHECK(learning_rate({}, 50000) == 0.5);
  CHECK(learning_rate({}, 60000) == 0.25);
}

TEST_CASE("wsd rises, holds and falls to zero, and a longer run holds on") {
  ScheduleOptions schedule{.method = DecayMethod::wsd,
                           .learning_rate = 2,
                           .warmup_steps = 10,
                           .last_step = 100,
                           .cooldown_steps = 39};
  for (const auto& [step, rate] :
       {std::pair{5, 1.0}, {10, 2.0}, {61, 2.0}, {81, 1.0}, {100, 0.05}, {101, 0.0}, {200, 0.0}})
    CHECK(is_near(learning_rate(schedule, step), rate));
  schedule.last_step = 200;
  CHECK(learning_rate(schedule, 100) == 2);
  schedule.cooldown_steps.reset();
  CHECK(learning_rate(schedule, 160) == 2);
  CHECK(learning_rate(schedule, 161) < 2);
}

TEST_CASE("Muon moves each of many matrices as it would move it alone") {
  const auto moved = [](std::int64_t first, std::int64_t count) {
    ParameterSet parameters(at::kFloat);
    for (std::int64_t index = first; index < first + count; ++index)
      parameters.add(std::to_string(index), ParameterRole::weight, {24, 8});
    parameters.make_trainable([](const ops::Parameter&) { return true; });
    parameters.fill(initial_weights({.method = InitMethod::transformer}, 1));
    for (const ops::Parameter& each : parameters.all())
      each.gradient.copy_(each.value.mul(9).sin());
    Optimizer({.name = "muon"}, parameters).update(/*rate=*/1, /*gradient_norm=*/1);
    return parameters.all().back().value;
  };
  for (const std::int64_t count : {2, 7, 40})
    CHECK(relative_error(moved(0, count), moved(count - 1, 1)) < 1e-5);
}

}  // namespace
}  // namespace onmt::test
