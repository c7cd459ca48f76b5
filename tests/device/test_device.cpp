#include "tests/device/test_device.h"

#include <utility>

#include "data/base/environment.h"
#include "onmt/ops/cuda/backend.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/device.h"
#include "tests/device/emulation.h"

namespace onmt::test {
namespace {

void launch_emulated(const ops::cuda::Kernel& kernel) {
  Simulation& simulation = Simulation::instance();
  simulation.count(std::visit([](const auto& each) { return std::string(each.kName); }, kernel),
                   {});
  if (simulation.only_counts) {
    simulation.work.bytes += emulation::traffic_of(kernel);
  } else {
    emulation::run_kernel(kernel);
  }
}

c10::Device start_device() {
  if (environment_variable("ONMT_TEST_DEVICE") != "cuda") {
    ops::cuda::set_launcher(launch_emulated);
    return start_simulation();
  }
  const Device card = set_up_device({.kind = DeviceKind::cuda});
  ops::start_kernels(card, KernelChoice::reference);
  return card.place;
}

}  // namespace

c10::Device test_device() {
  static const c10::Device device = [] {
    const c10::Device started = start_device();
    ops::install_gpu_backend(ops::cuda::make_backend());
    return started;
  }();
  return device;
}

bool test_device_has(c10::ScalarType type) {
  return type != c10::kBFloat16 || !test_device().is_cuda() ||
         gpu::find_cards().visible.at(0).has_bf16;
}

c10::ScalarType test_device_16_bit_type() {
  return test_device_has(c10::kBFloat16) ? c10::kBFloat16 : c10::kHalf;
}

WithGpuBackend::WithGpuBackend(const ops::Backend& partial) {
  test_device();
  ops::install_gpu_backend(partial);
}

WithGpuBackend::~WithGpuBackend() {
  ops::install_gpu_backend(ops::cuda::make_backend());
}

void limit_test_device(std::uint64_t room) {
  Simulation::instance().limit = Simulation::instance().live + room;
  if (test_device().is_cuda()) gpu::limit_pool(gpu::memory().pooled + room);
}

void unlimit_test_device() {
  Simulation::instance().limit = UINT64_MAX;
  if (test_device().is_cuda()) gpu::limit_pool(UINT64_MAX);
}

DeviceWork take_device_work() {
  return std::exchange(Simulation::instance().work, {});
}

}  // namespace onmt::test
