#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <string>
#include <vector>

namespace onmt::ops {

namespace cpu {
class PackedWeight;
}

struct Parameter;

// LoRA: a weight's rows from `first_row` on count as if scale * up x down were added to them.
struct Adapter {
  const Parameter* down = nullptr;  // [rank, columns]
  const Parameter* up = nullptr;    // [rows, rank]; equally many for each adapter of a weight.
  std::int64_t first_row = 0;
  double scale = 1;
  double dropout = 0;  // On its input, at a site of its own.
  std::uint32_t site = 0;
};

// Weights live outside autograd: ops add their gradients straight into `gradient`, where autograd
// would round them to bf16. A parameter outlives every graph that uses it.
struct Parameter {
  std::string name;
  at::Tensor value;     // fp32.
  at::Tensor compute_weight;   // `value` in the type of the matrix products; the same tensor in fp32.
  at::Tensor gradient;  // fp32; undefined unless the parameter trains.
  // In translation on the CPU, products use this, and `value` has no rows unless they are looked
  // up.
  std::shared_ptr<const cpu::PackedWeight> packed;
  std::vector<Adapter> adapters;  // The model applies them; the ops do not.

  [[nodiscard]] bool trains() const { return gradient.defined(); }

  // Call it after changing `value`.
  void refresh_compute_weight() const {
    if (!compute_weight.is_same(value)) compute_weight.copy_(value);
  }
};

// False for one that does not exist.
inline bool trains(const Parameter* parameter) {
  return parameter != nullptr && parameter->trains();
}

// A linear layer, weight [out, in] and bias [out]; or a norm, gain and bias [width].
struct Linear {
  const Parameter* weight = nullptr;
  const Parameter* bias = nullptr;  // Null if there is none.

  [[nodiscard]] bool trains() const { return weight->trains() || ops::trains(bias); }
  [[nodiscard]] at::ScalarType compute_type() const { return weight->compute_weight.scalar_type(); }
};

}  // namespace onmt::ops
