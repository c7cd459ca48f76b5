#include "onmt/model/parameter_set.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "data/base/checksum.h"
#include "data/base/random.h"
#include "onmt/ops/cpu/gemm/packed_weight.h"
#include "onmt/runtime/block_pool.h"
#include "onmt/runtime/long_work.h"

namespace onmt {
namespace {

std::span<float> elements_of(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), static_cast<std::size_t>(tensor.numel())};
}

void draw_uniform(const at::Tensor& tensor, double bound, Random& random) {
  for (float& value : elements_of(tensor))
    value = static_cast<float>(bound * ((2 * random.uniform()) - 1));
}

void draw_normal(const at::Tensor& tensor, double deviation, Random& random) {
  for (float& value : elements_of(tensor)) {
    const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
    value =
        static_cast<float>(deviation * radius * std::cos(2 * std::numbers::pi * random.uniform()));
  }
}

// `value` is on the CPU. The last two cases are Xavier's bound, for each matrix that it stacks.
void draw(const at::Tensor& value, ParameterRole role, const InitOptions& options, Random& random) {
  using enum ParameterRole;
  const bool is_transformer = options.method == InitMethod::transformer;
  const bool is_embedding = role == embedding || role == output_embedding || role == tied_embedding;
  const auto columns = static_cast<double>(value.size(-1));
  if (role == norm_gain) {
    value.fill_(1);
  } else if (role >= adapter_down) {
    if (role == adapter_down) draw_uniform(value, 1 / std::sqrt(columns), random);
    if (role == adapter_basis) draw_normal(value, 1, random);
    if (role == adapter_up) value.zero_();
  } else if (options.method == InitMethod::uniform && role != norm_bias) {
    draw_uniform(value, options.spread, random);
  } else if (options.method == InitMethod::normal && value.dim() == 2) {
    draw_normal(value, options.spread, random);
  } else if (role == lstm_gates || role == gru_gates) {
    const double width = static_cast<double>(value.size(0)) / (role == lstm_gates ? 4 : 3);
    draw_uniform(value, 1 / std::sqrt(width), random);
  } else if (role == bias || role == norm_bias) {
    value.zero_();
  } else if (is_embedding && is_transformer) {
    draw_normal(value, 1 / std::sqrt(columns), random);
  } else if (role == query_key_value) {
    draw_uniform(value, std::sqrt((is_transformer ? 3 : 6) / (2 * columns)), random);
  } else {
    draw_uniform(value, std::sqrt(6 / (static_cast<double>(value.size(0)) + columns)), random);
  }
}

template <class Size>
auto sum_over(const std::deque<ops::Parameter>& parameters, const Size& size_of) {
  decltype(size_of(parameters.front())) sum = 0;
  for (const ops::Parameter& parameter : parameters) sum += size_of(parameter);
  return sum;
}

bool enters_gemm(const ops::Parameter& parameter) {
  return parameter.value.dim() == 2 && parameter.role != ParameterRole::table &&
         parameter.role != ParameterRole::embedding && !parameter.is_of_adapter();
}

std::uint64_t pooled_bytes(const at::Tensor& tensor) {
  return BlockPool::rounded(tensor.nbytes());
}

}  // namespace

WeightSource initial_weights(const InitOptions& options, std::uint64_t seed) {
  return [options, seed](const ops::Parameter& parameter, const at::Tensor& values) {
    Random random(derive_key(seed, RandomUse::initial_weights, {checksum(parameter.name)}));
    const at::Tensor drawn = values.is_cpu() ? values : at::empty(values.sizes());
    draw(drawn, parameter.role, options, random);
    note_progress();
    values.copy_(drawn);
  };
}

// It keeps the shape of the parameter's value.
void ParameterSet::allocate(ops::Parameter& parameter, at::ScalarType type,
                            at::Device device) const {
  std::vector<std::int64_t> shape = parameter.value.sizes().vec();
  const at::TensorOptions options(device);
  parameter.value = parameter.compute_weight = at::empty(shape, options.dtype(type));
  if (type == at::kChar) parameter.row_scales = at::empty({shape[0]}, options);
  // cuBLAS adds a bias only in the type of the product.
  const bool is_gpu_bias = !device_.is_cpu() && !device_.is_meta() &&
                           parameter.role != ParameterRole::norm_gain &&
                           parameter.role != ParameterRole::norm_bias;
  const bool is_rounded = rounds_ && type == at::kFloat && enters_gemm(parameter);
  if ((shape.size() != 2 && !is_gpu_bias) || (compute_type_ == type && !is_rounded)) return;
  if (type != at::kFloat) shape[0] = 0;
  parameter.compute_weight = at::empty(shape, options.dtype(compute_type_));
}

const ops::Parameter* ParameterSet::add(std::string name, ParameterRole role, at::IntArrayRef shape,
                                        std::int64_t stacked) {
  ops::Parameter& parameter =
      parameters_.emplace_back(ops::Parameter{.name = std::move(name),
                                              .role = role,
                                              .value = at::empty(shape, at::kMeta),
                                              .stacked = stacked});
  allocate(parameter, at::kFloat, defers_memory_ ? at::kMeta : device_);
  return &parameter;
}

ops::Linear ParameterSet::add_linear(const std::string& name, ParameterRole role, std::int64_t out,
                                     std::int64_t in, bool has_bias, std::int64_t stacked) {
  return {.weight = add(name + ".weight", role, {out, in}, stacked),
          .bias = has_bias ? add(name + ".bias", ParameterRole::bias, {out}, stacked) : nullptr};
}

ops::Norm ParameterSet::add_norm(const std::string& name, std::int64_t width, NormKind kind) {
  return {.gain = add(name + ".weight", ParameterRole::norm_gain, {width}),
          .bias = kind == NormKind::rms ? nullptr
                                        : add(name + ".bias", ParameterRole::norm_bias, {width})};
}

void ParameterSet::attach(const ops::Parameter& weight, const ops::Adapter& adapter) {
  std::ranges::find(parameters_, weight.name, &ops::Parameter::name)->adapters.push_back(adapter);
}

void ParameterSet::make_trainable(const std::function<bool(const ops::Parameter&)>& trains,
                                  at::ScalarType frozen_type) {
  // Each gradient starts on a boundary that suits any vector load.
  constexpr std::int64_t kAlignment = 64;
  std::vector<std::pair<ops::Parameter*, std::int64_t>> starts;
  std::int64_t end = 0;
  for (ops::Parameter& parameter : parameters_) {
    const bool is_narrow =
        !trains(parameter) && frozen_type != at::kFloat && parameter.is_large_matrix();
    if (is_narrow || parameter.value.is_meta())
      allocate(parameter, is_narrow ? frozen_type : at::kFloat, device_);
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

void ParameterSet::zero_gradients() const {
  if (gradients_.defined()) gradients_.zero_();
}

void ParameterSet::round_compute_weights() const {
  // Blocks bound the temporaries. On a GPU they are larger, since each costs several launches.
  const std::int64_t block = ops::Parameter::kWidenedBlock * (device_.is_cpu() ? 1 : 32);
  for (const ops::Parameter& parameter : parameters_) {
    if (!enters_gemm(parameter) || parameter.storage() == ops::Storage::narrow) continue;
    const std::int64_t step = (block / parameter.value.size(1)) + 1;
    for (std::int64_t first = 0; first < parameter.value.size(0); first += step) {
      const at::Tensor rows = parameter.value.slice(0, first, first + step);
      const at::Tensor steps = rows.abs().amax(1, /*keepdim=*/true).clamp_min_(1e-30).div_(127);
      parameter.compute_weight.slice(0, first, first + step)
          .copy_(rows.div(steps).round_().mul_(steps));
    }
  }
}

at::Tensor ParameterSet::read(ops::Parameter& parameter, const WeightSource& source) const {
  if (parameter.value.is_meta()) allocate(parameter, at::kFloat, device_);
  source(parameter, parameter.value);
  parameter.refresh_compute_weight();
  return parameter.value;
}

ops::cpu::PackedWeight ParameterSet::pack(ops::Parameter& parameter, at::ScalarType type,
                                          const WeightSource& source, const ScaledSource& scaled,
                                          const PackedSource& kept) {
  using ops::cpu::Multiplier;
  const bool is_output = parameter.role == ParameterRole::output_embedding ||
                         parameter.role == ParameterRole::tied_embedding;
  if (is_output && type == ops::cpu::kInt4) type = at::kChar;
  if (const auto parts = kept ? kept(parameter) : std::nullopt) {
    if (parameter.role == ParameterRole::tied_embedding) read(parameter, source);
    return {*parts, type, parameter.value.size(0), has_outliers_};
  }
  // The other weights are changed before they are rounded, or are also looked up.
  if (scaled && type == at::kChar && !is_output && !has_outliers_) {
    if (const auto stored = scaled(parameter)) return {stored->values, stored->scales};
  }
  read(parameter, source);
  at::Tensor gain;  // It is read ahead of its turn.
  if ((type == at::kChar || type == ops::cpu::kInt4) && input_gains_.contains(parameter.name)) {
    gain = read(
        *std::ranges::find(parameters_, input_gains_.at(parameter.name), &ops::Parameter::name),
        source);
  }
  return {parameter.value,
          type,
          is_output && has_shortlist_ ? Multiplier::panels : Multiplier::fastest,
          {.gain = gain, .has_outliers = has_outliers_}};
}

void ParameterSet::fill(const WeightSource& source, std::optional<at::ScalarType> packed_type,
                        const ScaledSource& scaled, const PackedSource& kept) {
  for (ops::Parameter& parameter : parameters_) {
    if (!packed_type || !enters_gemm(parameter)) {
      read(parameter, source);
      continue;
    }
    parameter.packed = std::make_shared<const ops::cpu::PackedWeight>(
        pack(parameter, *packed_type, source, scaled, kept));
    if (parameter.role != ParameterRole::tied_embedding)
      parameter.value = parameter.compute_weight = at::empty({0, parameter.value.size(1)});
  }
}

std::int64_t ParameterSet::element_count() const {
  return sum_over(parameters_, [](const auto& each) { return each.value.numel(); });
}

std::int64_t ParameterSet::trained_count() const {
  return sum_over(parameters_, [](const auto& each) {
    return each.storage() == ops::Storage::trained ? each.value.numel() : 0;
  });
}

std::uint64_t ParameterSet::value_bytes() const {
  return sum_over(parameters_, [](const auto& each) {
    return pooled_bytes(each.value) +
           (each.row_scales.defined() ? pooled_bytes(each.row_scales) : 0);
  });
}

std::uint64_t ParameterSet::trained_bytes() const {
  return sum_over(parameters_, [](const auto& each) {
    return each.storage() == ops::Storage::trained ? pooled_bytes(each.value) : 0;
  });
}

std::uint64_t ParameterSet::compute_weight_bytes() const {
  return sum_over(parameters_, [](const auto& each) {
    return each.compute_weight.is_same(each.value) || each.needs_widening()
               ? 0
               : pooled_bytes(each.compute_weight);
  });
}

}  // namespace onmt
