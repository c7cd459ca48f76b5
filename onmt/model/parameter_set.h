#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "onmt/ops/parameter.h"
#include "onmt/model/spec.h"
#include "onmt/model/tuning_options.h"

namespace onmt {

// What a parameter is for, which decides how it starts.
enum class ParameterRole : std::uint8_t {
  embedding,
  weight,
  table,            // Starts like a weight, but enters no matrix product.
  query_key_value,  // Square matrices stacked by rows: any of an attention's input projections.
  lstm_gates,       // Weights and biases, stacked by gate.
  gru_gates,
  bias,
  norm_gain,
  norm_bias,
  adapter_down,  // Of a matrix; that of a table is next.
  adapter_basis,
  adapter_up,
};

// Owns a model's parameters, at fixed addresses. Their values start unspecified.
class ParameterSet {
 public:
  // On the meta device, parameters have shapes and take no memory.
  explicit ParameterSet(at::ScalarType compute_type, at::Device device = at::kCPU)
      : compute_type_(compute_type), device_(device) {}
  ParameterSet(const ParameterSet&) = delete;
  ParameterSet& operator=(const ParameterSet&) = delete;

  const ops::Parameter* add(std::string name, ParameterRole role, at::IntArrayRef shape);
  // These add {name}.weight and {name}.bias.
  ops::Linear add_linear(const std::string& name, ParameterRole role, std::int64_t out,
                         std::int64_t in, bool has_bias);
  ops::Linear add_norm(const std::string& name, std::int64_t width,
                       NormKind kind = NormKind::standard);
  // Adds {name}.lora_down and {name}.lora_up, for `rows` rows of one of these parameters.
  void add_adapter(const ops::Parameter& weight, const std::string& name, std::int64_t first_row,
                   std::int64_t rows, const LoraOptions& options);
  [[nodiscard]] bool is_of_adapter(const ops::Parameter& parameter) const;

  // Each parameter's values depend on the seed and its name alone.
  void initialize(const InitOptions& options, std::uint64_t seed, bool only_adapters = false);
  // Gives the parameters that `trains` picks a gradient of zeros.
  void make_trainable(const std::function<bool(const ops::Parameter&)>& trains);
  void zero_gradients() const;
  // See Model. `output` is the one embedding that enters a product.
  void load_packed(at::ScalarType type, const std::function<void(const ops::Parameter&)>& read,
                   const ops::Parameter* output, bool output_is_looked_up);

  [[nodiscard]] const std::deque<ops::Parameter>& all() const { return parameters_; }
  // The one vector that holds all gradients, with a few zeros between them.
  [[nodiscard]] const at::Tensor& gradients() const { return gradients_; }
  [[nodiscard]] std::int64_t element_count() const;
  [[nodiscard]] std::int64_t trained_count() const;
  // Of the fp32 values, of those that train, and of the copies in another operand type.
  [[nodiscard]] std::uint64_t value_bytes() const;
  [[nodiscard]] std::uint64_t trained_bytes() const;
  [[nodiscard]] std::uint64_t compute_weight_bytes() const;
  [[nodiscard]] at::ScalarType compute_type() const { return compute_type_; }
  [[nodiscard]] at::Device device() const { return device_; }

 private:
  [[nodiscard]] std::size_t index_of(const ops::Parameter& parameter) const;

  at::ScalarType compute_type_;
  at::Device device_;
  std::deque<ops::Parameter> parameters_;
  std::vector<ParameterRole> roles_;
  at::Tensor gradients_;
};

}  // namespace onmt
