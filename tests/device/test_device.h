#pragma once

#include <c10/core/Device.h>

#include <cstdint>

#include "onmt/ops/base/backend.h"
#include "tests/device/simulation.h"

// A device other than the CPU for tests, so that code for GPUs runs without a card.
namespace onmt::test {

// The first GPU if ONMT_TEST_DEVICE is cuda. Otherwise the simulated device, with emulated kernels.
// Either gets the whole CUDA back end, without a start-up check that could hide a fault.
c10::Device test_device();

// False for bf16 on a card before Ampere.
bool test_device_has(c10::ScalarType type);
// bf16 where the device has it, and else fp16.
c10::ScalarType test_device_16_bit_type();

// While it lives, the test device has this back end in place of that one.
class WithGpuBackend {
 public:
  explicit WithGpuBackend(const ops::Backend& partial);
  WithGpuBackend(const WithGpuBackend&) = delete;
  WithGpuBackend& operator=(const WithGpuBackend&) = delete;
  ~WithGpuBackend();
};

// Makes the device throw c10::OutOfMemoryError once it holds `room` bytes more than it does now.
void limit_test_device(std::uint64_t room);
void unlimit_test_device();

// What the simulated device has done since the last call of either.
DeviceWork take_device_work();
inline std::int64_t take_device_waits() {
  return take_device_work().waits;
}

}  // namespace onmt::test
