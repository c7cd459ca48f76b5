#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "onmt/ops/base/backend.h"

// A small trial of each op of the CUDA back end, for the start-up check.
namespace onmt::ops::cuda {

class ProbeInputs;

struct Probe {
  std::string_view op;
  void (*remove)(Backend& backend);
  void (*run)(const Backend& backend, ProbeInputs& inputs);

  // Runs the op on that device, always with the same numbers. Returns its outputs and all
  // gradients, in fp32 on the CPU.
  [[nodiscard]] std::vector<at::Tensor> results(const Backend& backend, at::Device device,
                                                at::ScalarType compute_type) const;
};

std::span<const Probe> probes();

}  // namespace onmt::ops::cuda
