#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "data/base/json.h"
#include "onmt/inference/engine/alignment.h"
#include "onmt/model/factory/make_model.h"
#include "onmt/model/spec_options.h"
#include "onmt/ops/ops.h"
#include "tests/device/test_device.h"
#include "tests/support/files.h"
#include "tests/support/recipes.h"
#include "tests/support/searches.h"

// scripts/check-models makes the fixture.
namespace onmt::test {
namespace {

constexpr double kTolerance = 1e-4;

using Pairs = std::vector<std::pair<Ids, Ids>>;

at::Tensor pattern(const ops::Parameter& parameter) {
  std::uint32_t seed = 0;
  for (const char byte : parameter.name) seed = ops::hash32(seed + static_cast<std::uint8_t>(byte));
  at::Tensor values = at::empty(parameter.value.sizes(), at::kDouble);
  auto* next = values.data_ptr<double>();
  for (const auto* end = next + values.numel(); next != end; ++next)
    *next = (ops::hash32(seed++) / 0x1p31) - 1;
  return values;
}

double largest_difference(const at::Tensor& actual, const at::Tensor& expected) {
  return actual.detach().cpu().sub(expected).abs().max().item<double>();
}

void check_training_pass(const Model& model, const Pairs& pairs, const at::Tensor& logits,
                         const Json& gradients) {
  Pass pass;
  Ids targets;
  for (const auto& [source, target] : pairs) {
    pass.source.add(source);
    pass.target.add(target, SpecialIds().start);
    targets.insert(targets.end(), target.begin(), target.end());
    targets.push_back(SpecialIds().end);
  }
  pass.source.add_filler(8);
  pass.target.add_filler(8);
  targets.resize(pass.target.ids.size(), ops::kNoTarget);
  const at::Tensor hidden = model.run(pass);
  const at::Tensor ours = ops::linear(hidden, model.output_layer()).slice(0, 0, logits.size(0));
  CHECK(largest_difference(ours, logits) < kTolerance);

  model.parameters().zero_gradients();
  ops::output_loss(hidden, model.output_layer(), targets, ops::Objective{});
  CHECK(model.parameters().all().size() == gradients.size());
  for (const ops::Parameter& parameter : model.parameters().all()) {
    INFO(parameter.name);
    const at::Tensor gradient = parameter.gradient.cpu();
    const auto product = pattern(parameter).mul_(gradient).sum().item<double>();
    CHECK(std::abs(product - gradients.at(parameter.name).get<double>()) <
          kTolerance * (1 + gradient.norm().item<double>()));
  }
}

// Token by token, with the pairs that have ended leaving the batch.
void check_decoding(const Model& model, const Pairs& pairs, const at::Tensor& logits) {
  Sequences sources;
  NextTokens rows;
  std::vector<std::int64_t> first_rows{0};
  for (const auto& [source, target] : pairs) {
    sources.add(source);
    rows.sentences.push_back(static_cast<std::int32_t>(rows.sentences.size()));
    first_rows.push_back(first_rows.back() + std::ssize(target) + 1);
  }
  rows.tokens.assign(pairs.size(), kSpecials.start);
  rows.parents.assign(pairs.size(), kNoParent);
  ModelDecoder decoder({{.model = &model}});
  decoder.add(sources);
  for (std::size_t length = 0; !rows.tokens.empty(); ++length) {
    const at::Tensor ours = decoder.advance(rows).values.cpu();
    NextTokens next;
    for (std::int32_t row = 0; const std::int32_t number : rows.sentences) {
      const auto sentence = static_cast<std::size_t>(number);
      const at::Tensor theirs = logits[first_rows[sentence] + static_cast<std::int64_t>(length)];
      CHECK(largest_difference(ours[row], theirs) < kTolerance);
      if (const Ids& target = pairs[sentence].second; length < target.size()) {
        next.tokens.push_back(target[length]);
        next.sentences.push_back(number);
        next.parents.push_back(row);
      }
      ++row;
    }
    rows = next;
  }
}

// For each token of the first target, with the other pairs beside it.
std::vector<std::size_t> attended_positions(const Model& model, const Pairs& pairs) {
  std::vector<SearchJob> jobs;
  for (const auto& [source, target] : pairs)
    jobs.push_back({.source = source, .forced = target, .is_only_scored = true});
  ModelDecoder decoder({{.model = &model, .views = {{}}}});
  std::vector<std::size_t> positions(pairs[0].second.size());
  for (const auto& [source, target] : align(run_jobs(decoder, jobs, {})[0][0].attention[0]))
    positions[target] = source;
  return positions;
}

void check_variants(at::Device device) {
  const Json fixture =
      Json::parse(read_file(source_dir() / "tests/fixtures/opennmt-py-models.json"));
  const TokenId vocabulary = fixture.at("vocabulary");
  const Pairs pairs = fixture.at("pairs");
  REQUIRE(fixture.at("variants").size() > 10);
  for (const Json& variant : fixture.at("variants")) {
    const std::string flags = variant.at("flags");
    INFO(flags);
    const auto model = make_model(read_model_spec(parse_flags(Command::train, flags).settings),
                                  {vocabulary, vocabulary}, at::kFloat, device);
    make_trainable(*model);
    for (const ops::Parameter& parameter : model->parameters().all()) {
      parameter.value.copy_(pattern(parameter)
                                .mul_(variant.at("spread").get<double>())
                                .add_(parameter.name.ends_with("norm.weight") ? 1 : 0)
                                .to(at::kFloat));
    }
    const at::Tensor logits =
        at::tensor(variant.at("logits").get<std::vector<float>>()).view({-1, vocabulary});
    check_training_pass(*model, pairs, logits, variant.at("gradients"));
    check_decoding(*model, pairs, logits);
    if (!variant.contains("attended")) continue;
    CHECK(Json(attended_positions(*model, pairs)) == variant["attended"]);
  }
}

TEST_CASE("every variant has OpenNMT-py's logits and gradients", "[opennmt-py]") {
  check_variants(at::kCPU);
}

TEST_CASE("every variant has them on a device too", "[opennmt-py][device]") {
  check_variants(test_device());
}

}  // namespace
}  // namespace onmt::test
