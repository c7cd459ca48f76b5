#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace onmt::test {

// The first GPU if ONMT_TEST_DEVICE is cuda. Otherwise a simulated one, which computes on the CPU
// but refuses to mix its tensors with the host's, as CUDA does, and counts the waits for it.
c10::Device test_device();

// Beyond `room` more than it holds now, it throws c10::OutOfMemoryError.
void limit_test_device(std::uint64_t room);
void unlimit_test_device();

// Of the simulated device: reads, and copies to it that block.
std::int64_t take_device_waits();

}  // namespace onmt::test
