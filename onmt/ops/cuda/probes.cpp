#include "onmt/ops/cuda/probes.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/tensor.h>

#include <array>
#include <deque>
#include <numeric>

#include "data/base/random.h"

namespace onmt::ops::cuda {

// Makes a probe's inputs, and collects what is to be compared.
class ProbeInputs {
 public:
  ProbeInputs(at::Device device, at::ScalarType type) : device_(device), type_(type) {}

  [[nodiscard]] at::ScalarType type() const { return type_; }

  // Numbers between -1 and 1, in fp32.
  at::Tensor random(at::IntArrayRef shape) {
    const at::Tensor values = at::empty(shape);
    for (float& value :
         std::span(values.data_ptr<float>(), static_cast<std::size_t>(values.numel())))
      value = static_cast<float>((2 * random_.uniform()) - 1);
    return values.to(device_);
  }

  at::Tensor narrow(std::int64_t rows, std::int64_t columns) {
    return activations_.emplace_back(random({rows, columns}).to(type_).requires_grad_());
  }
  at::Tensor wide(std::int64_t rows, std::int64_t columns) {
    return activations_.emplace_back(random({rows, columns}).requires_grad_());
  }

  // Its gradient does not start at zero, so that an op that overwrites it is caught.
  const Parameter* parameter(at::IntArrayRef shape) {
    const at::Tensor value = random(shape).mul(0.25);
    return &parameters_.emplace_back(Parameter{
        .value = value, .compute_weight = value.to(type_), .gradient = random(shape).mul(0.1)});
  }
  Linear layer(std::int64_t out, std::int64_t in) {
    return {.weight = parameter({out, in}), .bias = parameter({out})};
  }
  Norm norm(std::int64_t width) { return {.gain = parameter({width}), .bias = parameter({width})}; }

  void keep(const at::Tensor& result) { results_.push_back(result.detach()); }
  void keep(std::span<const ScoredToken> choices) {
    // Each is compared on its own, since one wrong token would vanish among many.
    for (const auto& [token, log_probability] : choices) {
      keep(at::tensor(static_cast<float>(token % 7)));
      keep(at::tensor(log_probability == kImpossible ? 1 : log_probability));
    }
  }

  // Keeps the outputs, and runs one backward pass from random gradients of all.
  void differentiate(std::initializer_list<at::Tensor> outputs) {
    at::Tensor total;
    for (const at::Tensor& output : outputs) {
      keep(output);
      const at::Tensor own = output.to(at::kFloat).mul(random(output.sizes())).sum();
      total = total.defined() ? total.add(own) : own;
    }
    total.backward();
  }

  [[nodiscard]] std::vector<at::Tensor> results() {
    for (const at::Tensor& activation : activations_) keep(activation.grad());
    for (const Parameter& parameter : parameters_) keep(parameter.gradient);
    for (at::Tensor& result : results_) result = result.cpu().to(at::kFloat);
    return results_;
  }

 private:
  at::Device device_;
  at::ScalarType type_;
  Random random_{1};
  std::vector<at::Tensor> activations_;
  std::deque<Parameter> parameters_;
  std::vector<at::Tensor> results_;
};

namespace {

// These take several blocks, and rows that are aligned in some cases and not in others.
constexpr std::int64_t kRows = 19;
constexpr std::int64_t kWidth = 134;
constexpr std::int64_t kVocabulary = 2307;

Dropout some_dropout() {
  std::vector<std::uint32_t> keys(128);
  std::iota(keys.begin(), keys.end(), 1U);
  return {.rate = 0.25, .site = 5, .row_keys = std::make_shared<const RowKeys>(std::move(keys))};
}

std::vector<std::int32_t> some_ids(std::int32_t below) {
  std::vector<std::int32_t> ids(kRows);
  for (std::int32_t row = 1; std::int32_t& id : ids) id = (row *= 2) % below;
  return ids;
}

DistanceBuckets some_buckets() {
  return {.values = {3, 3, 1, 0, 2, 2, 1}};
}

void probe_embed(const Backend& backend, ProbeInputs& inputs) {
  const EmbeddingTables tables{.tokens = inputs.parameter({11, kWidth}),
                               .token_scale = 3,
                               .positions = inputs.random({5, kWidth})};
  inputs.differentiate({backend.embed(some_ids(11), some_ids(5), tables, some_dropout())});
}

void probe_linear(const Backend& backend, ProbeInputs& inputs) {
  const at::Tensor input = inputs.wide(kRows, 24);
  inputs.differentiate({backend.linear(input, inputs.layer(136, 24))});
}

void probe_feed_forward(const Backend& backend, ProbeInputs& inputs) {
  for (const Dropout& dropout : {some_dropout(), Dropout{}}) {
    const at::Tensor input = inputs.narrow(kRows, 24);
    const Linear inner = inputs.layer(136, 24);
    // No sum is near zero, where rounding would decide whether ReLU passes its gradient.
    inner.bias->value.sign_().mul_(3);
    inner.bias->refresh_compute_weight();
    inputs.differentiate({backend.feed_forward(input, inner, inputs.layer(24, 136), dropout)});
  }
}

void probe_activate(const Backend& backend, ProbeInputs& inputs) {
  for (const Smooth function : {Smooth::gelu, Smooth::swish, Smooth::gelu_tanh}) {
    const at::Tensor input = inputs.narrow(kRows, kWidth).mul(3);
    inputs.differentiate(
        {backend.activate(input, inputs.narrow(kRows, kWidth), function, some_dropout())});
  }
}

void probe_layer_norm(const Backend& backend, ProbeInputs& inputs) {
  const at::Tensor input = inputs.wide(kRows, kWidth).add(1);
  inputs.differentiate(
      {backend.layer_norm(input, {.gain = inputs.parameter({kWidth})}, 1e-3, inputs.type())});
}

void probe_drop_out(const Backend& backend, ProbeInputs& inputs) {
  inputs.differentiate({backend.drop_out(inputs.wide(kRows, kWidth), some_dropout())});
}

void probe_add_residual(const Backend& backend, ProbeInputs& inputs) {
  const at::Tensor stream = inputs.wide(kRows, kWidth);
  inputs.differentiate(
      {backend.add_residual(stream, inputs.narrow(kRows, kWidth), some_dropout())});
}

void probe_add_and_normalize(const Backend& backend, ProbeInputs& inputs) {
  const at::Tensor stream = inputs.wide(kRows, kWidth).add(1);
  const at::Tensor branch = inputs.narrow(kRows, kWidth);
  const Normalized both = backend.add_and_normalize(stream, branch, some_dropout(),
                                                    inputs.norm(kWidth), 1e-3, inputs.type());
  inputs.differentiate({both.stream, both.output});
}

void probe_attention(const Backend& backend, ProbeInputs& inputs) {
  const AttentionLayout layout{.groups = {{{0, 35}, {0, 41}}, {{35, 2}, {41, 5}}}, .heads = 2};
  const at::Tensor query = inputs.narrow(40, 128).mul(4);
  inputs.differentiate(
      {backend.attention(query, inputs.narrow(48, 256), layout, some_dropout(), nullptr)});
}

void probe_self_attention(const Backend& backend, ProbeInputs& inputs) {
  const AttentionLayout layout{
      .groups = {{{0, 3}, {0, 3}}, {{3, 37}, {3, 37}}}, .heads = 2, .is_causal = true};
  // Tensor cores take heads of 24 columns, and not of 10.
  for (const std::int64_t columns : {60, 144}) {
    inputs.differentiate({backend.self_attention(inputs.narrow(43, columns).mul(2), layout,
                                                 some_dropout(), nullptr)});
  }
  const DistanceBuckets buckets = some_buckets();
  const AttentionLayout biased{
      .groups = layout.groups, .heads = 2, .is_scaled = false, .buckets = &buckets};
  const at::Tensor projected = inputs.narrow(43, 60);
  inputs.differentiate({backend.self_attention(projected, biased, {}, inputs.parameter({4, 2}))});
}

void probe_rotate(const Backend& backend, ProbeInputs& inputs) {
  for (const bool interleaves : {false, true}) {
    const at::Tensor angles = inputs.random({kRows, 3}).mul(3);
    const Rotation rotation{
        .sines = angles.sin(), .cosines = angles.cos(), .heads = 2, .interleaves = interleaves};
    inputs.differentiate({backend.rotate(inputs.narrow(kRows, 60), rotation)});
  }
}

void probe_store_in_cache(const Backend& backend, ProbeInputs& inputs) {
  const at::Tensor cache = inputs.random({5, kWidth}).to(inputs.type());
  backend.store_in_cache(cache, std::vector{3, 0},
                         inputs.random({2, kWidth / 2 * 3}).to(inputs.type()));
  inputs.keep(cache);
}

void probe_cached_attention(const Backend& backend, ProbeInputs& inputs) {
  for (const std::int64_t width : {20, 128}) {
    const CachedLayout layout{{.groups = {{{0, 1}, {0, 2}}, {{1, 2}, {2, 17}}}, .heads = 2},
                              some_ids(13)};
    const at::Tensor query = inputs.random({3, 3 * width}).mul(4).to(inputs.type());
    const at::Tensor cache = inputs.random({13, 2 * width}).to(inputs.type());
    inputs.keep(backend.cached_attention(query, cache, layout, nullptr));
    const DistanceBuckets buckets = some_buckets();
    const CachedLayout biased{{.groups = {{{0, 1}, {0, 2}}, {{1, 1}, {2, 8}}, {{2, 1}, {10, 9}}},
                               .heads = 2,
                               .buckets = &buckets},
                              some_ids(13)};
    inputs.keep(backend.cached_attention(query, cache, biased, inputs.parameter({4, 2})));
  }
}

// [3, kVocabulary]. A few tokens lead by more than any rounding, in another order in each row.
at::Tensor clear_scores(ProbeInputs& inputs) {
  const at::Tensor scores = inputs.random({3, kVocabulary});
  for (std::int64_t row = 0; row < 3; ++row) {
    for (std::int64_t rank = 0; const std::int64_t token : {2306, 5, 1100, 2053, 4})
      scores[row][token].fill_(10 - (0.5 * static_cast<double>((rank++ + row) % 5)));
  }
  return scores;
}

std::vector<TokenRule> some_rules() {
  return {{.banned = {9, 5}}, {}, {.banned = {1}, .forced = 1}};
}

void probe_best_tokens(const Backend& backend, ProbeInputs& inputs) {
  std::vector<ScoredToken> best(12);
  backend.best_tokens(clear_scores(inputs).to(inputs.type()), /*are_normalized=*/false,
                      some_rules(), best);
  inputs.keep(best);
}

void probe_best_output_tokens(const Backend& backend, ProbeInputs& inputs) {
  // The logits are multiples of 1/16, which every type holds exactly.
  const at::Tensor hidden = inputs.random({3, 8}).sign();
  const Linear layer = inputs.layer(kVocabulary, 8);
  layer.weight->value.sign_().div_(32);
  layer.weight->refresh_compute_weight();
  layer.bias->value.copy_(clear_scores(inputs)[0]);
  std::vector<ScoredToken> best(12);
  backend.best_output_tokens(hidden, layer, some_rules(), best);
  inputs.keep(best);
}

void probe_sample_tokens(const Backend& backend, ProbeInputs& inputs) {
  for (const Sampling& sampling :
       {Sampling{.temperature = 0.5}, Sampling{.top_k = 3, .top_p = 0.7}}) {
    std::vector<ScoredToken> drawn(3);
    backend.sample_tokens(clear_scores(inputs).to(inputs.type()), /*are_normalized=*/false,
                          some_rules(), std::vector{0.08, 0.9, 0.3}, sampling, drawn);
    inputs.keep(drawn);
  }
}

void probe_lstm_step(const Backend& backend, ProbeInputs& inputs) {
  const at::Tensor from_input = inputs.narrow(3, 4 * kWidth);
  const at::Tensor from_state = inputs.narrow(3, 4 * kWidth);
  const RecurrentState next = backend.lstm_step(from_input, from_state, inputs.wide(3, kWidth));
  inputs.differentiate({next.hidden, next.cell});
}

void probe_gru_step(const Backend& backend, ProbeInputs& inputs) {
  const at::Tensor from_input = inputs.narrow(3, 3 * kWidth);
  const at::Tensor from_state = inputs.narrow(3, 3 * kWidth);
  inputs.differentiate({backend.gru_step(from_input, from_state, inputs.wide(3, kWidth)).hidden});
}

void probe_ssru(const Backend& backend, ProbeInputs& inputs) {
  const AttentionLayout layout{.groups = {{{0, 1}, {0, 1}}, {{1, 15}, {1, 15}}}};
  inputs.differentiate({backend.ssru(inputs.narrow(kRows, 2 * kWidth), layout)});
}

void probe_linear_passes(const Backend& backend, ProbeInputs& inputs) {
  const LinearPasses passes = backend.linear_passes(inputs.layer(40, 24), WeightUse::repeated);
  const at::Tensor input = passes.cast(inputs.random({kRows, 24}));
  const at::Tensor output = passes.forward(input);
  inputs.keep(output);
  inputs.keep(passes.input_gradient(output, at::kFloat));
  passes.add_gradients(output, input);
}

void probe_chunk_loss(const Backend& backend, ProbeInputs& inputs) {
  const at::Tensor hidden = inputs.random({5, 16}).mul(4).to(inputs.type());
  const Linear layer = inputs.layer(kVocabulary, 16);
  layer.bias->value[7].fill_(9);
  const at::Tensor gradient = at::empty_like(hidden);
  const std::vector targets{7, kNoTarget, 2306, 0, 7};
  const LossTotals totals =
      backend
          .chunk_loss({.hidden = hidden, .gradient = gradient, .targets = targets}, layer,
                      Objective{.label_smoothing = 0.1, .scale = 4})
          .read();
  inputs.keep(gradient);
  inputs.keep(at::tensor(totals.negative_log_likelihood));
  inputs.keep(at::tensor(totals.correct));
}

void probe_adam_update(const Backend& backend, ProbeInputs& inputs) {
  std::vector<Trained> all;
  for (const std::int64_t size : {5, 4099}) {
    all.push_back({.parameter = inputs.parameter({size}),
                   .mean = inputs.random({size}).mul(0.01),
                   .mean_square = inputs.random({size}).add(2).mul(1e-3)});
  }
  backend.adam_update(
      all, {.rate = 0.5, .beta2 = 0.9, .number = 2, .gradient_scale = 2, .weight_decay = 0.5});
  for (const auto& [parameter, mean, mean_square] : all) {
    for (const at::Tensor& result :
         {parameter->value, parameter->compute_weight, mean, mean_square})
      inputs.keep(result);
  }
}

#define ONMT_PROBE(op)                                              \
  Probe {                                                           \
    #op, [](Backend& backend) { backend.op = nullptr; }, probe_##op \
  }

constexpr std::array kProbes{ONMT_PROBE(embed),
                             ONMT_PROBE(linear),
                             ONMT_PROBE(feed_forward),
                             ONMT_PROBE(activate),
                             ONMT_PROBE(layer_norm),
                             ONMT_PROBE(drop_out),
                             ONMT_PROBE(add_residual),
                             ONMT_PROBE(add_and_normalize),
                             ONMT_PROBE(attention),
                             ONMT_PROBE(self_attention),
                             ONMT_PROBE(rotate),
                             ONMT_PROBE(store_in_cache),
                             ONMT_PROBE(cached_attention),
                             ONMT_PROBE(best_tokens),
                             ONMT_PROBE(best_output_tokens),
                             ONMT_PROBE(sample_tokens),
                             ONMT_PROBE(lstm_step),
                             ONMT_PROBE(gru_step),
                             ONMT_PROBE(ssru),
                             ONMT_PROBE(linear_passes),
                             ONMT_PROBE(chunk_loss),
                             ONMT_PROBE(adam_update)};

}  // namespace

std::vector<at::Tensor> Probe::results(const Backend& backend, at::Device device,
                                       at::ScalarType compute_type) const {
  ProbeInputs inputs(device, compute_type);
  run(backend, inputs);
  return inputs.results();
}

std::span<const Probe> probes() {
  return kProbes;
}

}  // namespace onmt::ops::cuda
