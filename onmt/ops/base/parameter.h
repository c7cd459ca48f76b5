#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

// The weights of a model, as the ops see them. A ParameterSet (onmt/model) creates and owns them.

namespace onmt::ops {

namespace cpu {
class PackedWeight;
// The tensors that hold one, by their names.
using PackedParts = std::map<std::string, at::Tensor>;
}  // namespace cpu

// What a parameter is for. This decides its initial values, and whether it can be packed.
enum class ParameterRole : std::uint8_t {
  weight,            // A matrix that enters a gemm and has none of the roles below.
  query_key_value,   // An attention's input projections: matrices stacked by rows.
  embedding,         // A row for each token, which is only looked up.
  output_embedding,  // A row for each token, which is only the output layer's weight.
  tied_embedding,    // Both of these.
  table,             // Starts like a weight, but enters no gemm.
  lstm_gates,        // A cell's weights or biases, stacked by gate.
  gru_gates,
  bias,
  norm_gain,
  norm_bias,
  adapter_down,   // The first factor of a LoRA adapter on a weight.
  adapter_basis,  // The same on an embedding table.
  adapter_up,     // The second factor of either.
};

// How a parameter's values are held.
enum class Storage : std::uint8_t {
  trained,  // In fp32, with a gradient.
  frozen,   // In fp32, without one.
  narrow,   // Frozen, in 16 bits or in int8.
  packed,   // In the layout and type of the CPU's gemm for translation.
};

struct Parameter;

// LoRA: a weight's rows from `first_row` on count as if scale * up x down were added to them.
struct Adapter {
  const Parameter* down = nullptr;  // [rank, columns]
  const Parameter* up = nullptr;    // [rows, rank]
  std::int64_t first_row = 0;
  double scale = 1;
  double dropout = 0;      // The rate on the adapter's input.
  std::uint32_t site = 0;  // Of that dropout.
};

// Weights live outside autograd: ops add their gradients straight into `gradient`, where autograd
// would round them to bf16. A parameter outlives every graph that uses it.
struct Parameter {
  std::string name;
  ParameterRole role = ParameterRole::weight;
  // fp32 unless it is narrow. A packed parameter keeps its rows only if they are looked up.
  at::Tensor value;
  // `value` in the type of the gemms, which may be the same tensor. A narrow parameter of another
  // type has no rows here, and is widened for each use.
  at::Tensor compute_weight;
  at::Tensor gradient;                              // fp32; undefined unless the parameter trains.
  std::shared_ptr<const cpu::PackedWeight> packed;  // If set, gemms use it in place of the above.
  std::vector<Adapter> adapters;                    // The model applies them; the ops do not.
  // How many equal layers its rows belong to, which other toolkits keep apart: 3 in the weight and
  // the bias for self-attention's queries, keys and values, unless heads share keys.
  std::int64_t stacked = 1;
  at::Tensor row_scales;  // With int8: [rows], fp32. A row of `value` is the weights times its own.

  [[nodiscard]] bool trains() const { return gradient.defined(); }
  [[nodiscard]] Storage storage() const {
    if (packed) return Storage::packed;
    if (value.scalar_type() != at::kFloat) return Storage::narrow;
    return trains() ? Storage::trained : Storage::frozen;
  }
  [[nodiscard]] bool needs_widening() const {
    return storage() == Storage::narrow && !compute_weight.is_same(value);
  }
  // Writes some rows of a narrow matrix into a matrix of a floating-point type.
  void widen(std::int64_t first_row, const at::Tensor& rows) const {
    // A block stays in the processor's cache, and bounds the copies that mixed types cost there.
    const std::int64_t step = rows.is_cpu() ? (kWidenedBlock / rows.size(1)) + 1 : rows.size(0);
    for (std::int64_t done = 0; done < rows.size(0); done += step) {
      const at::Tensor block = rows.slice(0, done, done + step);
      block.copy_(value.narrow(0, first_row + done, block.size(0)));
      if (row_scales.defined())
        block.div_(row_scales.narrow(0, first_row + done, block.size(0)).unsqueeze(1));
    }
  }
  static constexpr std::int64_t kWidenedBlock = 1 << 17;
  // Whether it is a Transformer's weight or embedding table, which alone can be narrow.
  [[nodiscard]] bool is_large_matrix() const { return role <= ParameterRole::tied_embedding; }
  [[nodiscard]] bool is_of_adapter() const { return role >= ParameterRole::adapter_down; }

  // Call it after changing `value` other than through ParameterSet::fill.
  void refresh_compute_weight() const {
    if (!compute_weight.is_same(value) && !needs_widening()) compute_weight.copy_(value);
  }
};

// False for a null pointer, which stands for a parameter that the model does not have.
inline bool trains(const Parameter* parameter) {
  return parameter != nullptr && parameter->trains();
}

struct Linear {
  const Parameter* weight = nullptr;  // [out, in]
  const Parameter* bias = nullptr;    // [out]; null if there is none.

  [[nodiscard]] bool trains() const { return weight->trains() || ops::trains(bias); }
  [[nodiscard]] at::ScalarType compute_type() const { return weight->compute_weight.scalar_type(); }
};

struct Norm {
  const Parameter* gain = nullptr;  // [width]
  const Parameter* bias = nullptr;  // [width]; null in an RMS norm, which subtracts no mean either.

  [[nodiscard]] bool trains() const { return gain->trains() || ops::trains(bias); }
};

}  // namespace onmt::ops
