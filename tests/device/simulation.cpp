#include "tests/device/simulation.h"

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

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

namespace onmt::test {
namespace {

constexpr c10::DeviceType kType = c10::kPrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

struct Memory final : c10::Allocator {
  // Never destroyed, since LibTorch keeps pointers to it.
  static Memory& instance() {
    static auto* const memory = new Memory;
    return *memory;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    Simulation& simulation = Simulation::instance();
    TORCH_CHECK_WITH(OutOfMemoryError, bytes == 0 || simulation.live + bytes <= simulation.limit,
                     "out of memory");
    simulation.live += bytes;
    simulation.peak = std::max(simulation.peak, simulation.live);
    // A large block takes no RAM until it is written.
    auto* block = new std::pair(std::calloc(std::max<std::size_t>(bytes, 1), 1), bytes);
    // Not a number, in any type, until it is written.
    if (!simulation.only_counts) std::memset(block->first, 0xff, bytes);
    const auto release = [](void* context) {
      const auto* freed = static_cast<std::pair<void*, std::size_t>*>(context);
      Simulation::instance().live -= freed->second;
      std::free(freed->first);
      delete freed;
    };
    return {block->first, block, release, {kType, 0}};
  }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

// An expanded dimension takes no memory.
std::uint64_t stored_bytes(const at::Tensor& tensor) {
  if (!tensor.defined()) return 0;
  std::uint64_t bytes = tensor.itemsize();
  for (std::int64_t dimension = 0; dimension < tensor.dim(); ++dimension) {
    if (tensor.stride(dimension) != 0) bytes *= static_cast<std::uint64_t>(tensor.size(dimension));
  }
  return bytes;
}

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
  return at::detail::empty_generic(size, &Memory::instance(), kKeys, type.value_or(at::kFloat),
                                   format);
}

at::Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef strides,
                         std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> /*device*/, std::optional<bool> /*pins*/) {
  return at::detail::empty_strided_generic(size, strides, &Memory::instance(), kKeys,
                                           type.value_or(at::kFloat));
}

at::Tensor copy_tensor(const at::Tensor& from, const at::Tensor& to, bool is_non_blocking) {
  Simulation& simulation = Simulation::instance();
  if (!simulation.is_computing) {
    simulation.work.uploads += from.is_cpu() ? 1 : 0;
    simulation.work.waits += to.is_cpu() || (from.is_cpu() && !is_non_blocking) ? 1 : 0;
    if (!from.is_cpu() && !to.is_cpu()) {
      simulation.count("copy", {from, to});
      if (simulation.only_counts) return to;
    }
  }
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

std::vector<at::Tensor> tensors_in(const c10::IValue& value) {
  if (value.isTensorList()) return value.toTensorVector();
  if (value.isTensor() && value.toTensor().defined()) return {value.toTensor()};
  return {};
}

bool is_among(const std::string& name, std::initializer_list<std::string_view> operators) {
  return std::ranges::count(operators, std::string_view(name).substr(name.rfind(':') + 1)) > 0;
}

// An operator's traffic, from the sizes of the tensors that it reads and writes.
struct Traffic {
  std::vector<std::uint64_t> read, written;

  void add(const c10::Argument& argument, const c10::IValue& value) {
    const bool is_written = argument.alias_info() != nullptr && argument.alias_info()->isWrite();
    for (const at::Tensor& tensor : tensors_in(value)) {
      if (!argument.is_out()) read.push_back(stored_bytes(tensor));
      if (is_written) written.push_back(stored_bytes(tensor));
    }
  }

  [[nodiscard]] std::uint64_t bytes(const std::string& name) const {
    if (is_among(name, {"mm", "bmm", "addmm", "_addmm_activation"})) return 0;
    if (is_among(name, {"fill_", "zero_"})) return written.at(0);
    // These touch only as much of their first argument as they pick.
    if (is_among(name, {"index_select", "gather"})) return 2 * written.at(0);
    if (is_among(name, {"index_add", "index_copy", "scatter"})) return 3 * read.back();
    std::uint64_t sum = 0;
    for (const std::uint64_t each : read) sum += each;
    for (const std::uint64_t each : written) sum += each;
    return sum;
  }
};

// Leaves out an operator that only writes to arguments which have their shape already.
bool leave_out(const c10::FunctionSchema& schema, torch::jit::Stack& stack) {
  const auto arguments = torch::jit::last(stack, schema.arguments().size());
  std::vector<c10::IValue> results;
  for (const c10::Argument& result : schema.returns()) {
    if (result.alias_info() == nullptr) return false;
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const c10::AliasInfo* alias = schema.arguments()[index].alias_info();
      if (alias == nullptr || *alias != *result.alias_info()) continue;
      if (arguments[index].toTensor().numel() == 0) return false;
      results.push_back(arguments[index]);
    }
  }
  torch::jit::drop(stack, arguments.size());
  stack.insert(stack.end(), results.begin(), results.end());
  return true;
}

void compute_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  Traffic traffic;
  const auto arguments = torch::jit::last(*stack, schema.arguments().size());
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    for (const at::Tensor& tensor : tensors_in(arguments[index])) {
      TORCH_CHECK(!tensor.is_cpu() || tensor.dim() == 0, schema.name(),
                  " mixes tensors of the host and the device");
    }
    traffic.add(schema.arguments()[index], arguments[index]);
  }
  Simulation& simulation = Simulation::instance();
  if (!simulation.only_counts || !leave_out(schema, *stack))
    simulation.compute([&] { at::native::cpu_fallback(op, stack, /*error_on_views=*/true); });
  if (simulation.is_computing) return;

  const auto results = torch::jit::last(*stack, schema.returns().size());
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (schema.returns()[index].alias_info() != nullptr) continue;
    for (const at::Tensor& tensor : tensors_in(results[index]))
      traffic.written.push_back(stored_bytes(tensor));
  }
  ++simulation.work.launches[schema.name()];
  simulation.work.bytes += traffic.bytes(schema.name());
  // Their results, or their results' shapes, go to the host.
  if (is_among(schema.name(), {"_local_scalar_dense", "equal", "nonzero", "masked_select"}))
    ++simulation.work.waits;
}

}  // namespace

std::int64_t DeviceWork::launch_count() const {
  std::int64_t sum = 0;
  for (const auto& [name, count] : launches) sum += count;
  return sum;
}

Simulation& Simulation::instance() {
  static auto* const simulation = new Simulation;
  return *simulation;
}

void Simulation::count(const std::string& name, std::initializer_list<at::Tensor> tensors) {
  ++work.launches[name];
  for (const at::Tensor& tensor : tensors) work.bytes += stored_bytes(tensor);
}

void Simulation::compute(const std::function<void()>& body) {
  const auto restore = c10::make_scope_exit(
      [this, before = std::exchange(is_computing, true)] { is_computing = before; });
  body();
}

c10::Device start_simulation() {
  static const c10::impl::FakeGuardImpl<kType> guard;
  const c10::impl::DeviceGuardImplRegistrar registered(kType, &guard);
  c10::register_privateuse1_backend("simulated");
  static Hooks hooks;
  at::RegisterPrivateUse1HooksInterface(&hooks);
  c10::SetAllocator(kType, &Memory::instance());
  static auto kernels = MAKE_TORCH_LIBRARY_IMPL(aten, PrivateUse1);
  kernels.impl("empty.memory_format", empty);
  kernels.impl("empty_strided", empty_strided);
  kernels.impl("as_strided", at::native::as_strided_tensorimpl);
  kernels.impl("view", at::native::view);
  kernels.impl("_reshape_alias", at::native::_reshape_alias);
  kernels.impl("_copy_from", copy_tensor);
  kernels.impl("_copy_from_and_resize", copy_result);
  // A card has one kernel for each, where other devices get several operators.
  for (const char* name : {"native_layer_norm", "_foreach_copy_", "_foreach_zero_"})
    kernels.impl(name, torch::CppFunction::makeFromBoxedFunction<compute_on_cpu>());
  add_cuda_stand_ins();
  static auto others = MAKE_TORCH_LIBRARY_IMPL(_, PrivateUse1);
  others.fallback(torch::CppFunction::makeFromBoxedFunction<compute_on_cpu>());
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  return {kType, 0};
}

}  // namespace onmt::test
