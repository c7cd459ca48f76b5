#include <ATen/ops/arange.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <map>

#include "onmt/ops/ops.h"
#include "tests/support/models.h"

namespace onmt::test {
namespace {

// A textbook Transformer on one pair, from stock operators and the tensor names that
// docs/checkpoint-format.md promises. It shares no code with the model.
class Textbook {
 public:
  Textbook(const Model& model, const ModelSpec& options) : options_(options) {
    for (const ops::Parameter& parameter : model.parameters().all())
      leaves_[parameter.name] = parameter.value.clone().set_requires_grad(true);
    for (const ops::Parameter& parameter : model.parameters().all()) {
      const at::Tensor& weight = weights_[parameter.name] = leaves_.at(parameter.name).clone();
      for (const ops::Adapter& adapter : parameter.adapters) {
        const at::Tensor change = leaves_.at(adapter.up->name).mm(leaves_.at(adapter.down->name));
        weight.narrow(0, adapter.first_row, change.size(0)).add_(change, adapter.scale);
      }
    }
  }

  // After a backward pass from logits.
  [[nodiscard]] at::Tensor gradient(const std::string& name) const {
    return leaves_.at(name).grad();
  }

  [[nodiscard]] at::Tensor logits(const std::vector<TokenId>& source,
                                  const std::vector<TokenId>& target) const {
    const at::Tensor hidden = stack("decoder", target, stack("encoder", source, {}));
    return at::linear(hidden,
                      options_.tie_output ? table("decoder") : weights_.at("generator.weight"),
                      bias("generator", options_.output_bias));
  }

 private:
  [[nodiscard]] at::Tensor table(const std::string& side) const {
    return weights_.at(options_.share_embeddings ? "embeddings.weight"
                                                 : side + ".embeddings.weight");
  }

  [[nodiscard]] at::Tensor bias(const std::string& name, bool exists) const {
    return exists ? weights_.at(name + ".bias") : at::Tensor();
  }

  [[nodiscard]] at::Tensor linear(const std::string& name, const at::Tensor& input) const {
    const bool is_attention = name.find("attention") != std::string::npos;
    return at::linear(
        input, weights_.at(name + ".weight"),
        bias(name, is_attention ? options_.attention.has_bias : options_.feed_forward.has_bias));
  }

  [[nodiscard]] at::Tensor norm(const std::string& name, const at::Tensor& input) const {
    return at::layer_norm(input, {options_.hidden_size}, weights_.at(name + ".norm.weight"),
                          weights_.at(name + ".norm.bias"), options_.norm.epsilon);
  }

  // The queries or keys of self-attention as in Transformers' Qwen3Attention: each head is
  // normalised, and then all of its columns are rotated.
  [[nodiscard]] at::Tensor prepare(const std::string& norm_name, const at::Tensor& rows) const {
    at::Tensor heads = rows.reshape({rows.size(0), options_.attention.heads, -1});
    if (options_.attention.qk_norm) {
      const at::Tensor mean_square = heads.square().mean(-1, /*keepdim=*/true);
      heads = heads.div(mean_square.add(options_.norm.epsilon).sqrt())
                  .mul(weights_.at(norm_name + ".weight"));
    }
    if (!options_.attention.rotary) return heads.flatten(1);
    const auto width = static_cast<double>(heads.size(2));
    const at::Tensor rates = at::arange(0, width, 2).mul(-std::log(10000.0) / width).exp();
    const at::Tensor angles =
        at::arange(rows.size(0), at::kFloat).outer(rates).repeat({1, 2}).unsqueeze(1);
    const auto halves = heads.chunk(2, 2);
    return heads.mul(angles.cos())
        .add(at::cat({halves[1].neg(), halves[0]}, 2).mul(angles.sin()))
        .flatten(1);
  }

  [[nodiscard]] at::Tensor attend(const at::Tensor& query, const at::Tensor& key,
                                  const at::Tensor& value, bool is_causal) const {
    const auto heads = [&](const at::Tensor& rows) {
      return rows.reshape({rows.size(0), options_.attention.heads, -1}).transpose(0, 1);
    };
    return at::scaled_dot_product_attention(heads(query), heads(key), heads(value), {}, 0,
                                            is_causal)
        .transpose(0, 1)
        .flatten(1);
  }

  [[nodiscard]] at::Tensor sublayer(const std::string& name, const at::Tensor& input,
                                    const auto& branch) const {
    return options_.norm.is_pre() ? input.add(branch(name, norm(name, input)))
                                  : norm(name, input.add(branch(name, input)));
  }

  [[nodiscard]] at::Tensor embed(const std::string& side,
                                 const std::vector<TokenId>& tokens) const {
    at::Tensor rows = table(side).index_select(0, at::tensor(tokens));
    if (!options_.absolute_positions) return rows;
    const auto width = static_cast<double>(options_.hidden_size);
    const at::Tensor rates = at::arange(0, width, 2).mul(-std::log(10000.0) / width).exp();
    const at::Tensor angles = at::arange(rows.size(0), at::kFloat).outer(rates);
    return rows.mul(std::sqrt(width)).add(at::stack({angles.sin(), angles.cos()}, 2).flatten(1));
  }

  [[nodiscard]] at::Tensor stack(const std::string& side, const std::vector<TokenId>& tokens,
                                 const at::Tensor& memory) const {
    const auto to_self = [&](const std::string& name, const at::Tensor& input) {
      const auto parts = linear(name + ".query_key_value", input).chunk(3, 1);
      return linear(name + ".output",
                    attend(prepare(name + ".query_norm", parts[0]),
                           prepare(name + ".key_norm", parts[1]), parts[2], memory.defined()));
    };
    const auto to_source = [&](const std::string& name, const at::Tensor& input) {
      const auto parts = linear(name + ".key_value", memory).chunk(2, 1);
      return linear(name + ".output",
                    attend(linear(name + ".query", input), parts[0], parts[1], false));
    };
    const auto feed_forward = [&](const std::string& name, const at::Tensor& input) {
      return linear(name + ".outer", linear(name + ".inner", input).relu());
    };
    at::Tensor stream = embed(side, tokens);
    for (int index = 0;
         index < (memory.defined() ? options_.decoder_layers : options_.encoder_layers); ++index) {
      const std::string layer = side + ".layers." + std::to_string(index);
      stream = sublayer(layer + ".self_attention", stream, to_self);
      if (memory.defined()) stream = sublayer(layer + ".cross_attention", stream, to_source);
      stream = sublayer(layer + ".feed_forward", stream, feed_forward);
    }
    return options_.norm.is_pre() ? norm(side, stream) : stream;
  }

  ModelSpec options_;
  std::map<std::string, at::Tensor> leaves_;
  std::map<std::string, at::Tensor> weights_;  // With their adapters added in.
};

TEST_CASE("each pair of a batch gets a textbook Transformer's logits") {
  ModelSpec options = small_model_options();
  options.decoder_layers = 3;
  options.norm.position = GENERATE(NormPosition::pre, NormPosition::post);
  options.share_embeddings = GENERATE(true, false);
  options.tie_output = GENERATE(true, false);
  if (GENERATE(true, false)) {
    options.attention.has_bias = options.attention.has_output_bias = options.output_bias =
        options.absolute_positions = false;
  }
  const auto model = random_model(options);
  const Textbook textbook(*model, options);

  Random random(3);
  Sequences sources;
  Sequences targets;
  std::vector<at::Tensor> expected;
  for (const std::size_t length : {4U, 1U, 70U, 9U}) {
    const auto source = random_tokens(random, length);
    const auto target = random_tokens(random, (length * 3 % 11) + 1);
    sources.add(source);
    targets.add(target);
    expected.push_back(textbook.logits(source, target));
  }
  const auto real_rows = std::ssize(targets.ids);
  sources.add_filler(64);
  targets.add_filler(64);
  const at::Tensor logits =
      ops::linear(model->run({.source = sources, .target = targets}), model->output_layer());
  CHECK(relative_error(logits.slice(0, 0, real_rows), at::cat(expected)) < 1e-5);
}

TEST_CASE("qk_norm gives the textbook's logits and gradients, also with LoRA") {
  const auto [type, is_reference] = GENERATE(
      std::pair{at::kFloat, false}, std::pair{at::kFloat, true}, std::pair{at::kBFloat16, false});
  const auto scope = is_reference ? std::make_unique<ops::ReferenceOpsScope>() : nullptr;
  ModelSpec spec = small_model_options();
  spec.attention.qk_norm = true;
  spec.norm.epsilon = 0.05;  // Large enough to show in the result.
  if (GENERATE(false, true)) spec.attention.rotary = RotarySpec{.width = spec.head_width()};
  TuningOptions tuning;
  if (GENERATE(false, true))
    tuning.lora = LoraOptions{.matrices = {LayerMatrix::query, LayerMatrix::keys}};
  const auto model = random_model(spec, type, kVocabularySize, 1, tuning);
  // An adapter starts at zero, which would hide it.
  model->parameters().fill([](const ops::Parameter& parameter, const at::Tensor& values) {
    if (parameter.role == ParameterRole::adapter_up)
      initial_weights({}, 2)({.name = parameter.name}, values);
  });
  const Textbook textbook(*model, spec);

  Random random(5);
  Pass pass;
  std::vector<at::Tensor> expected;
  for (const std::size_t length : {9U, 1U, 30U}) {
    const auto source = random_tokens(random, length);
    const auto target = random_tokens(random, length + 2);
    pass.source.add(source);
    pass.target.add(target);
    expected.push_back(textbook.logits(source, target));
  }
  const auto real_rows = std::ssize(pass.target.ids);
  pass.source.add_filler(64);
  pass.target.add_filler(64);
  const at::Tensor logits =
      ops::linear(model->run(pass), model->output_layer()).slice(0, 0, real_rows).to(at::kFloat);
  CAPTURE(type, is_reference, spec.attention.rotary.has_value(), tuning.lora.has_value());
  CHECK(relative_error(logits, at::cat(expected)) < (type == at::kFloat ? 1e-5 : 0.03));

  logits.square().sum().backward();
  at::cat(expected).square().sum().backward();
  std::vector<at::Tensor> gradients;
  for (const ops::Parameter& parameter : model->parameters().all()) {
    if (!parameter.trains()) continue;
    gradients.push_back(textbook.gradient(parameter.name).flatten());
    if (type != at::kFloat || !parameter.name.ends_with("_norm.weight")) continue;
    CHECK(relative_error(parameter.gradient, gradients.back()) < 1e-4);
  }
  CHECK(relative_error(flat_gradients(*model), at::cat(gradients)) <
        (type == at::kFloat ? 1e-4 : 0.1));
}

TEST_CASE("initial weights have the spread that their method names") {
  ParameterSet parameters(at::kFloat);
  const auto* table = parameters.add("table", ParameterRole::embedding, {500, 100});
  const auto* weight = parameters.add("weight", ParameterRole::weight, {300, 100});
  const auto* stacked = parameters.add("stacked", ParameterRole::query_key_value, {300, 100});
  const ops::Norm norm = parameters.add_norm("norm", 100);
  const auto has_deviation = [](const ops::Parameter* parameter, double expected) {
    return std::abs((parameter->value.std().item<double>() / expected) - 1) < 0.02;
  };
  parameters.fill(initial_weights({.method = InitMethod::xavier_uniform}, 1));
  CHECK(has_deviation(table, std::sqrt(2.0 / 600)));
  CHECK(has_deviation(weight, std::sqrt(2.0 / 400)));
  CHECK(has_deviation(stacked, std::sqrt(2.0 / 200)));
  parameters.fill(initial_weights({.method = InitMethod::transformer}, 1));
  CHECK(has_deviation(table, 0.1));
  CHECK(has_deviation(stacked, std::sqrt(1.0 / 200)));
  parameters.fill(initial_weights({.method = InitMethod::uniform, .spread = 0.3}, 1));
  CHECK(has_deviation(weight, 0.3 / std::sqrt(3.0)));
  CHECK(norm.gain->value.eq(1).all().item<bool>());
}

TEST_CASE("filling with a packed type packs the weight of each gemm, and keeps what is looked up") {
  ModelSpec spec = small_model_options();
  spec.tie_output = GENERATE(false, true);
  const auto model = make_model(spec, {kVocabularySize, kVocabularySize}, at::kFloat);
  model->parameters().fill(initial_weights({}, 1), at::kChar);
  for (const ops::Parameter& parameter : model->parameters().all()) {
    INFO(parameter.name);
    const bool is_looked_up = parameter.name.ends_with("embeddings.weight");
    const bool is_packed =
        &parameter == model->output_layer().weight || (parameter.value.dim() == 2 && !is_looked_up);
    CHECK(parameter.storage() == (is_packed ? ops::Storage::packed : ops::Storage::frozen));
    CHECK((parameter.value.numel() > 0) == (is_looked_up || !is_packed));
  }
}

}  // namespace
}  // namespace onmt::test
