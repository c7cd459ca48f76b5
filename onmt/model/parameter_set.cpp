#include "onmt/model/parameter_set.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>

#include "data/base/checksum.h"
#include "data/base/random.h"
#include "onmt/runtime/block_pool.h"
#include "onmt/runtime/progress.h"
#include "onmt/ops/cpu/packed_weight.h"

namespace onmt {
namespace {

std::span<float> elements_of(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), static_cast<std::size_t>(tensor.numel())};
}

void fill_uniform(const at::Tensor& tensor, double bound, Random& random) {
  for (float& value : elements_of(tensor))
    value = static_cast<float>(bound * ((2 * random.uniform()) - 1));
}

void fill_normal(const at::Tensor& tensor, double deviation, Random& random) {
  for (float& value : elements_of(tensor)) {
    const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
    value =
        static_cast<float>(deviation * radius * std::cos(2 * std::numbers::pi * random.uniform()));
  }
}

void fill(const at::Tensor& value, ParameterRole role, const InitOptions& options, Random& random) {
  using enum ParameterRole;
  const bool is_transformer = options.method == InitMethod::transformer;
  const auto columns = static_cast<double>(value.size(-1));
  if (role == norm_gain) {
    value.fill_(1);
  } else if (role >= adapter_down) {
    if (role == adapter_down) fill_uniform(value, 1 / std::sqrt(columns), random);
    if (role == adapter_basis) fill_normal(value, 1, random);
    if (role == adapter_up) value.zero_();
  } else if (options.method == InitMethod::uniform && role != norm_bias) {
    fill_uniform(value, options.spread, random);
  } else if (options.method == InitMethod::normal && value.dim() == 2) {
    fill_normal(value, options.spread, random);
  } else if (role == lstm_gates || role == gru_gates) {
    const double width = static_cast<double>(value.size(0)) / (role == lstm_gates ? 4 : 3);
    fill_uniform(value, 1 / std::sqrt(width), random);
  } else if (role == bias || role == norm_bias) {
    value.zero_();
  } else if (role == embedding && is_transformer) {
    fill_normal(value, 1 / std::sqrt(columns), random);
  } else if (role == query_key_value) {
    fill_uniform(value, std::sqrt((is_transformer ? 3 : 6) / (2 * columns)), random);
  } else {
    fill_uniform(value, std::sqrt(6 / (static_cast<double>(value.size(0)) + columns)), random);
  }
}

}  // namespace

const ops::Parameter* ParameterSet::add(std::string name, ParameterRole role,
                                        at::IntArrayRef shape) {
  const at::Tensor value = at::empty(shape, at::TensorOptions(device_));
  const bool has_own_operand = shape.size() == 2 && compute_type_ != at::kFloat;
  roles_.push_back(role);
  return &parameters_.emplace_back(ops::Parameter{
      .name = std::move(name),
      .value = value,
      .compute_weight = has_own_operand ? at::empty(shape, value.options().dtype(compute_type_)) : value});
}

ops::Linear ParameterSet::add_linear(const std::string& name, ParameterRole role, std::int64_t out,
                                     std::int64_t in, bool has_bias) {
  return {.weight = add(name + ".weight", role, {out, in}),
          .bias = has_bias ? add(name + ".bias", ParameterRole::bias, {out}) : nullptr};
}

ops::Linear ParameterSet::add_norm(const std::string& name, std::int64_t width, NormKind kind) {
  return {.weight = add(name + ".weight", ParameterRole::norm_gain, {width}),
          .bias = kind == NormKind::rms ? nullptr
                                        : add(name + ".bias", ParameterRole::norm_bias, {width})};
}

std::size_t ParameterSet::index_of(const ops::Parameter& parameter) const {
  return static_cast<std::size_t>(
      std::ranges::find(parameters_, parameter.name, &ops::Parameter::name) - parameters_.begin());
}

void ParameterSet::add_adapter(const ops::Parameter& weight, const std::string& name,
                               std::int64_t first_row, std::int64_t rows,
                               const LoraOptions& options) {
  // Beyond the dropout sites of any model's layers.
  constexpr std::uint32_t kFirstSite = 1U << 24U;
  const std::size_t index = index_of(weight);
  const auto site = kFirstSite + static_cast<std::uint32_t>(parameters_.size());
  const ParameterRole role = roles_[index] == ParameterRole::embedding
                                 ? ParameterRole::adapter_basis
                                 : ParameterRole::adapter_down;
  const ops::Adapter adapter{
      .down = add(name + ".lora_down", role, {options.rank, weight.value.size(1)}),
      .up = add(name + ".lora_up", ParameterRole::adapter_up, {rows, options.rank}),
      .first_row = first_row,
      .scale = options.alpha / static_cast<double>(options.rank),
      .dropout = options.dropout,
      .site = site};
  parameters_[index].adapters.push_back(adapter);
}

bool ParameterSet::is_of_adapter(const ops::Parameter& parameter) const {
  return roles_[index_of(parameter)] >= ParameterRole::adapter_down;
}

void ParameterSet::initialize(const InitOptions& options, std::uint64_t seed, bool only_adapters) {
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    const ops::Parameter& parameter = parameters_[index];
    if (only_adapters && !is_of_adapter(parameter)) continue;
    Random random(derive_key(seed, RandomUse::initial_weights, {checksum(parameter.name)}));
    const at::Tensor drawn =
        device_.is_cpu() ? parameter.value : at::empty(parameter.value.sizes());
    fill(drawn, roles_[index], options, random);
    note_progress();
    parameter.value.copy_(drawn);
    parameter.refresh_compute_weight();
  }
}

void ParameterSet::make_trainable(const std::function<bool(const ops::Parameter&)>& trains) {
  // Each starts on a boundary that suits any vector load.
  constexpr std::int64_t kAlignment = 64;
  std::vector<std::pair<ops::Parameter*, std::int64_t>> starts;
  std::int64_t end = 0;
  for (ops::Parameter& parameter : parameters_) {
    if (!trains(parameter)) continue;
    starts.emplace_back(&parameter, end);
    end += (parameter.value.numel() + kAlignment - 1) / kAlignment * kAlignment;
  }
  gradients_ = at::zeros({end}, at::TensorOptions(device_));
  for (const auto& [parameter, start] : starts) {
    parameter->gradient =
        gradients_.narrow(0, start, parameter->value.numel()).view(parameter->value.sizes());
  }
}

void ParameterSet::load_packed(at::ScalarType type,
                               const std::function<void(const ops::Parameter&)>& read,
                               const ops::Parameter* output, bool output_is_looked_up) {
  std::vector<std::vector<std::int64_t>> shapes;
  for (ops::Parameter& parameter : parameters_) {
    shapes.push_back(parameter.value.sizes().vec());
    parameter.value = parameter.compute_weight = at::empty({0});
  }
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    ops::Parameter& parameter = parameters_[index];
    parameter.value = parameter.compute_weight = at::empty(shapes[index]);
    read(parameter);
    const bool is_table =
        roles_[index] == ParameterRole::table || roles_[index] == ParameterRole::embedding;
    if (parameter.value.dim() != 2 || (is_table && &parameter != output)) continue;
    parameter.packed = std::make_shared<const ops::cpu::PackedWeight>(parameter.value, type);
    if (&parameter != output || !output_is_looked_up)
      parameter.value = parameter.compute_weight = at::empty({0, parameter.value.size(1)});
  }
}

void ParameterSet::zero_gradients() const {
  if (gradients_.defined()) gradients_.zero_();
}

std::uint64_t ParameterSet::value_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& parameter : parameters_) bytes += BlockPool::rounded(parameter.value.nbytes());
  return bytes;
}

std::uint64_t ParameterSet::trained_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& parameter : parameters_) {
    if (parameter.trains()) bytes += BlockPool::rounded(parameter.value.nbytes());
  }
  return bytes;
}

std::int64_t ParameterSet::trained_count() const {
  std::int64_t count = 0;
  for (const auto& parameter : parameters_)
    count += parameter.trains() ? parameter.value.numel() : 0;
  return count;
}

std::uint64_t ParameterSet::compute_weight_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& parameter : parameters_) {
    if (!parameter.compute_weight.is_same(parameter.value))
      bytes += BlockPool::rounded(parameter.compute_weight.nbytes());
  }
  return bytes;
}

std::int64_t ParameterSet::element_count() const {
  std::int64_t count = 0;
  for (const ops::Parameter& parameter : parameters_) count += parameter.value.numel();
  return count;
}

}  // namespace onmt
