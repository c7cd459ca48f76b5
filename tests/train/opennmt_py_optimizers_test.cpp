#include <ATen/ops/tensor.h>

#include <catch2/catch_test_macros.hpp>

#include "data/base/json.h"
#include "onmt/train/optim/optimizer.h"
#include "onmt/train/optim/schedule.h"
#include "tests/device/test_device.h"
#include "tests/support/files.h"
#include "tests/support/recipes.h"
#include "tests/support/tensors.h"

// scripts/check-optimizers makes the fixture.
namespace onmt::test {
namespace {

at::Tensor recorded_tensor(const Json& numbers, const ops::Parameter& parameter) {
  return at::tensor(numbers.get<std::vector<float>>()).view(parameter.value.sizes());
}

void check_recorded_run(const Json& weights, const Json& run, c10::Device device) {
  constexpr double kLossScale = 1024;
  const Recipe recipe = parse_flags(Command::train, run.at("flags").get<std::string>());
  const ScheduleOptions schedule =
      schedule_options(recipe.settings, recipe.settings.integer("hidden_size"), std::nullopt);
  ParameterSet parameters(at::kFloat, device);
  for (const Json& weight : weights) {
    const ops::Parameter& parameter = *parameters.add(
        weight.at("name").get<std::string>(),
        weight.at("name") == "embeddings" ? ParameterRole::embedding : ParameterRole::weight,
        weight.at("shape").get<std::vector<std::int64_t>>(),
        weight.at("stacked").get<std::int64_t>());
    parameter.value.copy_(recorded_tensor(weight.at("start"), parameter));
  }
  parameters.make_trainable([](const ops::Parameter&) { return true; });
  Optimizer optimizer(optimizer_options(recipe.settings), parameters);
  for (std::size_t step = 0; step < weights[0].at("gradients").size(); ++step) {
    for (std::size_t index = 0; index < weights.size(); ++index) {
      const ops::Parameter& parameter = parameters.all()[index];
      parameter.gradient.copy_(
          recorded_tensor(weights[index].at("gradients")[step], parameter).mul(kLossScale));
    }
    optimizer.update(learning_rate(schedule, optimizer.counts().of_run + 1),
                     parameters.gradients().cpu().norm().item<double>() / kLossScale,
                     1 / kLossScale);
  }
  for (std::size_t index = 0; index < weights.size(); ++index) {
    const ops::Parameter& parameter = parameters.all()[index];
    INFO(parameter.name);
    const at::Tensor start = recorded_tensor(weights[index].at("start"), parameter);
    const at::Tensor end = recorded_tensor(run.at("ends")[index], parameter);
    CHECK(relative_error(parameter.value.cpu().sub(start), end.sub(start)) <
          (run.contains("is_rounded") ? 0.03 : 1e-4));
  }
}

void check_recorded_updates(const std::string& optim) {
  const Json fixture =
      Json::parse(read_file(source_dir() / "tests/fixtures/opennmt-py-optimizers.json"));
  int runs = 0;
  for (const Json& run : fixture.at("cases")) {
    const auto flags = run.at("flags").get<std::string>();
    if (!flags.starts_with("-optim " + optim + ' ')) continue;
    INFO(flags);
    check_recorded_run(fixture.at("weights"), run, at::kCPU);
    check_recorded_run(fixture.at("weights"), run, test_device());
    ++runs;
  }
  CHECK(runs > 0);
}

TEST_CASE("SGD and Adam make OpenNMT-py's updates", "[optimizers][device]") {
  check_recorded_updates("sgd");
  check_recorded_updates("adam");
}

TEST_CASE("Adagrad makes OpenNMT-py's updates", "[optimizers][device]") {
  check_recorded_updates("adagrad");
}

TEST_CASE("Adadelta makes OpenNMT-py's updates", "[optimizers][device]") {
  check_recorded_updates("adadelta");
}

TEST_CASE("Adafactor makes OpenNMT-py's updates", "[optimizers][device]") {
  check_recorded_updates("adafactor");
}

TEST_CASE("Muon makes PyTorch's updates", "[optimizers][device]") {
  check_recorded_updates("muon");
}

}  // namespace
}  // namespace onmt::test
