#include "tests/ops/test_device.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_native.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/FakeGuardImpl.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <utility>
#include <vector>

#include "data/base/environment.h"
#include "onmt/runtime/device.h"

namespace onmt::test {
namespace {

constexpr c10::DeviceType kType = c10::kPrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

struct Simulation final : c10::Allocator {
  // Never destroyed, since LibTorch keeps pointers to it.
  static Simulation& instance() {
    static auto* const simulation = new Simulation;
    return *simulation;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    TORCH_CHECK_WITH(OutOfMemoryError, bytes == 0 || live + bytes <= limit, "out of memory");
    live += bytes;
    // Not a number, in any type, until it is written.
    auto* block = new std::vector<std::byte>(bytes, std::byte{0xff});
    const auto release = [](void* context) {
      const auto* freed = static_cast<std::vector<std::byte>*>(context);
      instance().live -= freed->size();
      delete freed;
    };
    return {block->data(), block, release, {kType, 0}};
  }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  std::uint64_t live = 0;
  std::uint64_t limit = UINT64_MAX;
  std::int64_t waits = 0;
  bool is_computing = false;  // Copies are then the simulation's own.
};

struct Hooks final : at::PrivateUse1HooksInterface {
  [[nodiscard]] bool isBuilt() const override { return true; }
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  [[nodiscard]] const at::Generator& getDefaultGenerator(
      c10::DeviceIndex /*index*/) const override {
    return at::detail::getDefaultCPUGenerator();
  }
};

at::Tensor empty(c10::IntArrayRef size, std::optional<at::ScalarType> type,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                 std::optional<bool> /*pins*/, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(size, &Simulation::instance(), kKeys, type.value_or(at::kFloat),
                                   format);
}

at::Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef strides,
                         std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> /*device*/, std::optional<bool> /*pins*/) {
  return at::detail::empty_strided_generic(size, strides, &Simulation::instance(), kKeys,
                                           type.value_or(at::kFloat));
}

at::Tensor copy_tensor(const at::Tensor& from, const at::Tensor& to, bool is_non_blocking) {
  Simulation& simulation = Simulation::instance();
  if (!simulation.is_computing && (to.is_cpu() || (from.is_cpu() && !is_non_blocking)))
    ++simulation.waits;
  const auto on_host = [](const at::Tensor& tensor) {
    return at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.scalar_type());
  };
  if (to.numel() > 0) on_host(to).copy_(on_host(from));
  return to;
}

at::Tensor copy_result(const at::Tensor& from, const at::Tensor& to) {
  if (to.sizes() != from.sizes()) {
    const at::Tensor resized = at::empty(from.sizes(), to.options());
    to.unsafeGetTensorImpl()->set_storage_keep_dtype(resized.storage());
    to.unsafeGetTensorImpl()->set_sizes_contiguous(from.sizes());
  }
  return copy_tensor(from, to, /*is_non_blocking=*/true);
}

void compute_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::string& name = op.schema().name();
  const auto require_on_device = [&](const at::Tensor& tensor) {
    TORCH_CHECK(!tensor.defined() || !tensor.is_cpu() || tensor.dim() == 0, name,
                " mixes tensors of the host and the device");
  };
  for (const c10::IValue& argument : torch::jit::last(*stack, op.schema().arguments().size())) {
    if (argument.isTensor()) require_on_device(argument.toTensor());
    if (!argument.isTensorList()) continue;
    for (const at::Tensor& tensor : argument.toTensorVector()) require_on_device(tensor);
  }
  Simulation& simulation = Simulation::instance();
  // Their results, or their results' shapes, go to the host.
  for (const char* reader : {"_local_scalar_dense", "equal", "nonzero", "masked_select"})
    simulation.waits += name == std::string("aten::") + reader ? 1 : 0;
  const auto restore =
      c10::make_scope_exit([&, before = std::exchange(simulation.is_computing, true)] {
        simulation.is_computing = before;
      });
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

c10::Device start_simulation() {
  static const c10::impl::FakeGuardImpl<kType> guard;
  const c10::impl::DeviceGuardImplRegistrar registered(kType, &guard);
  c10::register_privateuse1_backend("simulated");
  static Hooks hooks;
  at::RegisterPrivateUse1HooksInterface(&hooks);
  c10::SetAllocator(kType, &Simulation::instance());
  static auto kernels = MAKE_TORCH_LIBRARY_IMPL(aten, PrivateUse1);
  kernels.impl("empty.memory_format", empty);
  kernels.impl("empty_strided", empty_strided);
  kernels.impl("as_strided", at::native::as_strided_tensorimpl);
  kernels.impl("view", at::native::view);
  kernels.impl("_reshape_alias", at::native::_reshape_alias);
  kernels.impl("_copy_from", copy_tensor);
  kernels.impl("_copy_from_and_resize", copy_result);
  // Its stand-in for other devices is built on batch norm.
  kernels.impl("native_layer_norm", torch::CppFunction::makeFromBoxedFunction<compute_on_cpu>());
  static auto others = MAKE_TORCH_LIBRARY_IMPL(_, PrivateUse1);
  others.fallback(torch::CppFunction::makeFromBoxedFunction<compute_on_cpu>());
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  return {kType, 0};
}

}  // namespace

c10::Device test_device() {
  static const c10::Device device = environment_variable("ONMT_TEST_DEVICE") == "cuda"
                                        ? set_up_device({.kind = DeviceKind::cuda}).place
                                        : start_simulation();
  return device;
}

void limit_test_device(std::uint64_t room) {
  Simulation::instance().limit = Simulation::instance().live + room;
  if (test_device().is_cuda()) gpu::limit_pool(gpu::memory().pooled + room);
}

void unlimit_test_device() {
  Simulation::instance().limit = UINT64_MAX;
  if (test_device().is_cuda()) gpu::limit_pool(UINT64_MAX);
}

std::int64_t take_device_waits() {
  return std::exchange(Simulation::instance().waits, 0);
}

}  // namespace onmt::test
