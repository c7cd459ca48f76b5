#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "onmt/runtime/device_options.h"
#include "onmt/runtime/gpu.h"

// Chooses and sets up the device that a process computes on, and copies tensors to it.
namespace onmt {

// Where a process computes, and in what type.
struct Device {
  c10::Device place = c10::kCPU;
  c10::ScalarType compute_type = c10::kFloat;  // The type of gemm's operands.
  std::string name = "CPU";
  std::string identity;  // Identifies a GPU across processes; empty for the CPU.
  // For translation on the CPU, the type that weights are packed in. Everything but their gemms is
  // then fp32.
  std::optional<c10::ScalarType> packed_type;
  bool may_lower_threads = false;  // The user has not chosen their number.
  bool rounds_to_int16 = false;    // See int16_products.h. The compute type is then fp32.
  int capability = 0;              // Of a GPU: 75 is compute capability 7.5.
};

// This process's place among the ranks on its machine.
struct Neighbours {
  std::size_t index = 0;
  std::size_t count = 1;
  std::size_t on_same_cores = 1;  // How many of them are bound to the same cores as this one.
};

// Throws UsageError if the options ask for a GPU, or for a type, that is not there.
Device choose_device(const DeviceOptions& options, const gpu::Cards& cards, bool cpu_has_bf16,
                     const Neighbours& neighbours = {});

// Chooses the device, installs the allocator, sets the thread count and logs the choices. Call it
// before the first tensor is made, on the thread that will compute.
Device set_up_device(const DeviceOptions& options, const Neighbours& neighbours = {});

// Copies a tensor from the host without waiting for the device; later work on the device sees the
// result. For the CPU it returns the same tensor.
at::Tensor upload(const at::Tensor& values, at::Device device);

// The same for indices, which become int64, the type that every indexing operator takes.
at::Tensor upload(std::span<const std::int32_t> indices, at::Device device);

}  // namespace onmt
