#pragma once

#include <c10/core/Device.h>

#include <cstdint>

// A device other than the CPU for tests, so that code for GPUs runs without a card.
namespace onmt::test {

// The first GPU if ONMT_TEST_DEVICE is cuda. Otherwise a simulated one, which computes on the CPU
// but refuses to mix its tensors with the host's, as CUDA does, and counts the waits for it.
c10::Device test_device();

// Makes the device throw c10::OutOfMemoryError once it holds `room` bytes more than it does now.
void limit_test_device(std::uint64_t room);
void unlimit_test_device();

// How often the host has waited for the simulated device since the last call: reads from it, and
// blocking copies to it.
std::int64_t take_device_waits();

}  // namespace onmt::test
