#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "onmt/model/spec.h"
#include "onmt/model/tuning_options.h"
#include "onmt/ops/base/parameter.h"

// Creates a model's parameters, chooses their storage, and fills them with values.

namespace onmt {

using ops::ParameterRole;

// Where values come from: a checkpoint, another toolkit's file or a random draw. It writes those of
// one parameter into `values`, which has the parameter's shape and device. It is fp32 unless the
// parameter is narrow, and then the source writes any row_scales too.
using WeightSource = std::function<void(const ops::Parameter& parameter, const at::Tensor& values)>;

// A matrix in int8, [rows, columns], and the fp32 scale that each row was multiplied by.
struct ScaledRows {
  at::Tensor values;
  at::Tensor scales;
};
// Gives a parameter's values in that form, if they are stored so.
using ScaledSource = std::function<std::optional<ScaledRows>(const ops::Parameter& parameter)>;
// Gives a parameter's packed weight, if one was kept from an earlier fill with the same arguments.
using PackedSource =
    std::function<std::optional<ops::cpu::PackedParts>(const ops::Parameter& parameter)>;

// Random values by each parameter's role. They depend on the seed and the parameter's name alone.
WeightSource initial_weights(const InitOptions& options, std::uint64_t seed);

// Owns a model's parameters, at fixed addresses. Each starts frozen, with unspecified values. The
// Model owns the set; several threads may read it while none changes it.
class ParameterSet {
 public:
  // On the meta device, parameters have shapes and take no memory.
  explicit ParameterSet(at::ScalarType compute_type, at::Device device = at::kCPU)
      : compute_type_(compute_type), device_(device) {}
  ParameterSet(const ParameterSet&) = delete;
  ParameterSet& operator=(const ParameterSet&) = delete;

  const ops::Parameter* add(std::string name, ParameterRole role, at::IntArrayRef shape,
                            std::int64_t stacked = 1);
  // These add {name}.weight, and {name}.bias if there is one.
  ops::Linear add_linear(const std::string& name, ParameterRole role, std::int64_t out,
                         std::int64_t in, bool has_bias, std::int64_t stacked = 1);
  ops::Norm add_norm(const std::string& name, std::int64_t width,
                     NormKind kind = NormKind::standard);
  // `weight` and the adapter's two factors are of this set.
  void attach(const ops::Parameter& weight, const ops::Adapter& adapter);
  // Notes that the input of `weight` comes from a norm with that gain, for packing it in int8.
  void set_input_gain(const ops::Parameter& weight, const ops::Parameter& gain) {
    input_gains_[weight.name] = gain.name;
  }
  // Notes that the input of any gemm may have outliers, for the same purpose.
  void expect_outliers() { has_outliers_ = true; }
  // Notes that the output layer is to be packed in a way that lets a shortlist pick its rows.
  void expect_shortlist() { has_shortlist_ = true; }
  // Notes, before make_trainable, that round_compute_weights will be called. In fp32 too, each
  // gemm's weight then gets a compute weight of its own.
  void expect_rounding() { rounds_ = true; }

  // From now on, a new parameter has only its shape, until make_trainable or fill gives it memory.
  // So a model whose weights will be narrow or packed never takes the memory of fp32.
  void defer_memory() { defers_memory_ = true; }

  // Gives the parameters that `trains` picks a gradient of zeros. The other matrices for gemms and
  // embeddings get `frozen_type`, and unspecified values if that is not fp32.
  void make_trainable(const std::function<bool(const ops::Parameter&)>& trains,
                      at::ScalarType frozen_type = at::kFloat);
  void zero_gradients() const;
  // Sets the compute weight of each gemm to its value as int8 would hold it, until that value next
  // changes. Gradients pass the rounding as if it were not there.
  void round_compute_weights() const;

  // Asks the source for each parameter in turn, and brings its compute_weight up to date. Where
  // the source writes nothing, the parameter keeps its values.
  //
  // With `packed_type`, the source must write them all. The weight of each gemm is then packed in
  // that type before the next is read, so the fp32 model never exists whole. That is for
  // translation on the CPU, with fp32 as the compute type, and a set is packed only once.
  // In int8 it also asks for an input gain ahead of its turn, so a source must go by names.
  // With 4 bits the output layer is in int8, since its errors go straight into the scores.
  // Where `scaled` has the bytes that int8 would round a weight to, it takes those instead.
  // Where `kept` has the packed weight itself, nothing is packed.
  void fill(const WeightSource& source, std::optional<at::ScalarType> packed_type = std::nullopt,
            const ScaledSource& scaled = {}, const PackedSource& kept = {});

  [[nodiscard]] const std::deque<ops::Parameter>& all() const { return parameters_; }
  // The one vector that holds all gradients, with a few zeros between them.
  [[nodiscard]] const at::Tensor& gradients() const { return gradients_; }
  [[nodiscard]] std::int64_t element_count() const;
  [[nodiscard]] std::int64_t trained_count() const;
  // As the allocator counts them: of all values, of those that train, and of the copies in
  // another compute type.
  [[nodiscard]] std::uint64_t value_bytes() const;
  [[nodiscard]] std::uint64_t trained_bytes() const;
  [[nodiscard]] std::uint64_t compute_weight_bytes() const;
  [[nodiscard]] at::ScalarType compute_type() const { return compute_type_; }
  [[nodiscard]] at::Device device() const { return device_; }

 private:
  void allocate(ops::Parameter& parameter, at::ScalarType type, at::Device device) const;
  at::Tensor read(ops::Parameter& parameter, const WeightSource& source) const;
  ops::cpu::PackedWeight pack(ops::Parameter& parameter, at::ScalarType type,
                              const WeightSource& source, const ScaledSource& scaled,
                              const PackedSource& kept);

  bool defers_memory_ = false;
  bool has_outliers_ = false;
  bool has_shortlist_ = false;
  bool rounds_ = false;
  at::ScalarType compute_type_;
  at::Device device_;
  std::deque<ops::Parameter> parameters_;
  std::map<std::string, std::string> input_gains_;  // The names of weights and their gains.
  at::Tensor gradients_;
};

}  // namespace onmt
