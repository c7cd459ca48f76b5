#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Device.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

// A LibTorch device that stands in for a card. It computes on the CPU, but refuses to mix its
// tensors with the host's, as CUDA does, and counts what it is asked for.
namespace onmt::test {

struct DeviceWork {
  std::map<std::string, std::int64_t> launches;  // By the name of the operator or kernel.
  std::uint64_t bytes = 0;                       // Read and written outside matrix products.
  std::int64_t uploads = 0;
  std::int64_t waits = 0;  // Reads from the device, and blocking copies to it.

  [[nodiscard]] std::int64_t launch_count() const;
};

struct Simulation {
  static Simulation& instance();

  DeviceWork work;
  // If set, operators are counted but left out as far as their results' shapes allow, and new
  // memory is zero. A model of any size then takes seconds, and its results mean nothing.
  bool only_counts = false;
  std::uint64_t live = 0;
  std::uint64_t peak = 0;
  std::uint64_t limit = UINT64_MAX;

  // Counts one launch that reads or writes each of the tensors.
  void count(const std::string& name, std::initializer_list<at::Tensor> tensors);
  // Runs a stand-in's own work, which is not counted.
  void compute(const std::function<void()>& body);
  bool is_computing = false;
};

// Registers the device with LibTorch. Call it once.
c10::Device start_simulation();

// Registers the operators that only CUDA has, with CUDA's demands on their arguments.
void add_cuda_stand_ins();

}  // namespace onmt::test
