#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <cstddef>
#include <optional>
#include <string>

#include "onmt/runtime/gpu.h"
#include "onmt/runtime/device_options.h"

namespace onmt {

// Where a process computes, and in what type.
struct Device {
  c10::Device place = c10::kCPU;
  c10::ScalarType compute_type = c10::kFloat;  // Of the matrix products.
  std::string name = "CPU";
  std::string identity;  // Of a card.
  // In translation on the CPU, the type of the packed weights' products. All else is then fp32.
  std::optional<c10::ScalarType> packed_type;

  // The tuned kernels are for the CPU, in fp32 and bf16.
  [[nodiscard]] bool needs_reference_ops() const {
    return !place.is_cpu() || compute_type == c10::kHalf;
  }
};

// This process among the ranks on its machine.
struct Neighbours {
  std::size_t index = 0;
  std::size_t count = 1;
  std::size_t on_same_cores = 1;  // Those that the launcher has bound to the same cores.
};

// Throws UsageError if the options ask for a GPU, or for a type, that is not there.
Device choose_device(const DeviceOptions& options, const gpu::Cards& cards, bool cpu_has_bf16,
                     const Neighbours& neighbours = {});

// Chooses the device, installs the allocator, sets the thread count and logs the choices. Call it
// before the first tensor is made, on the thread that will compute.
Device set_up_device(const DeviceOptions& options, const Neighbours& neighbours = {});

}  // namespace onmt
