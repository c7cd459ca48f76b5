#include "onmt/runtime/device.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <c10/core/AutogradState.h>
#include <c10/core/thread_pool.h>
#include <omp.h>
#include <sched.h>

#include <algorithm>

#include "data/base/environment.h"
#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/runtime/allocator.h"
#include "onmt/runtime/gpu.h"
#include "onmt/runtime/int16_products.h"
#include "onmt/runtime/system_resources.h"

namespace onmt {
namespace {

bool cpu_multiplies_bf16() {
#if defined(__x86_64__) && defined(ONMT_WITH_ONEDNN)
  return __builtin_cpu_supports("avx512bf16");
#elif defined(__x86_64__)
  // Without oneDNN, our own gemm uses bf16 instructions only on AMD's processors.
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

// Whether int16 is known to be faster than fp32.
bool cpu_gains_from_int16() {
#ifdef __x86_64__
  // Without VNNI, AVX-512 has two ports, which an int16 multiplication and its addition both need.
  return __builtin_cpu_supports("avx512vbmi2") ||
         (__builtin_cpu_supports("avx2") && !__builtin_cpu_supports("avx512f"));
#else
  return false;
#endif
}

c10::ScalarType compute_type(Precision precision, bool has_bf16) {
  if (precision == Precision::int8) return c10::kChar;
  if (precision == Precision::int4) return c10::ScalarType::Int4;
  if (precision == Precision::fp16) return c10::kHalf;
  const bool is_bf16 = precision == Precision::automatic ? has_bf16 : precision == Precision::bf16;
  return is_bf16 ? c10::kBFloat16 : c10::kFloat;
}

std::size_t card_index(const DeviceOptions& options, std::size_t cards,
                       const Neighbours& neighbours) {
  if (options.cards.empty()) {
    // A scheduler may show each rank its own card alone.
    if (cards == 1) return 0;
    if (neighbours.count <= cards) return neighbours.index;
    throw UsageError(fmt::format(
        "{} ranks on this machine need a GPU each, and it has {}; start fewer ranks, or "
        "use -device cpu",
        neighbours.count, cards));
  }
  if (options.cards.size() < neighbours.count) {
    throw UsageError(
        fmt::format("gpuid lists {} GPUs for {} ranks on this machine; list one for each",
                    options.cards.size(), neighbours.count));
  }
  const std::size_t index = options.cards[neighbours.index];
  if (index < cards) return index;
  throw UsageError(
      fmt::format("there is no GPU {}: the {} here are numbered from 0; choose one of them, or use "
                  "-device cpu",
                  index, cards));
}

// This rank's share of the cores. LibTorch's default would give every rank all cores, or one.
int threads_beside(const Neighbours& neighbours) {
  cpu_set_t allowed;
  std::size_t threads = c10::TaskThreadPoolBase::defaultNumThreads() / neighbours.count;
  if (::sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    threads =
        std::min(threads, static_cast<std::size_t>(CPU_COUNT(&allowed)) / neighbours.on_same_cores);
  }
  return std::max(static_cast<int>(threads), 1);
}

// Threads beyond a container's quota would use it up by waiting for each other.
void keep_threads_within_quota(const Neighbours& neighbours) {
  const std::optional<double> quota = processor_quota();
  if (!quota) return;
  const int threads = std::max(static_cast<int>(*quota / static_cast<double>(neighbours.count)), 1);
  if (threads >= at::get_num_threads()) return;
  at::set_num_threads(threads);
  log::info("The control group allows the time of {:g} processors, which limits the threads",
            *quota);
}

// oneDNN divides a gemm among the threads that it asks OpenMP for, and does not notice if it gets
// fewer.
void ask_only_for_granted_threads() {
  omp_set_dynamic(0);
  const int granted = omp_get_max_active_levels() == 0 ? 1 : omp_get_thread_limit();
  if (granted >= at::get_num_threads()) return;
  log::warning("OMP_THREAD_LIMIT or OMP_MAX_ACTIVE_LEVELS allows {} of the {} threads", granted,
               at::get_num_threads());
  at::set_num_threads(granted);
}

void report(const Device& device) {
  const c10::ScalarType type = device.packed_type.value_or(device.compute_type);
  std::string_view type_name = "fp32";
  if (type != c10::kFloat) type_name = type == c10::kHalf ? "fp16" : "bf16";
  if (device.rounds_to_int16) type_name = "int16";
  if (type == c10::kChar) type_name = "int8";
  if (type == c10::ScalarType::Int4) type_name = "int4";
  const std::string_view key = device.packed_type ? "precision" : "model_dtype";
  if (!device.place.is_cpu()) {
    log::info("Device: GPU {}, {}, {} products", device.place.index(), device.name, type_name);
    return;
  }
  if (type == c10::kBFloat16 && !cpu_multiplies_bf16())
    log::warning("This processor has no bf16 instructions, so {}: fp32 would be faster", key);
  if (type == c10::kHalf)
    log::warning("fp16 is meant for GPUs; on the CPU, {}: auto is many times faster", key);
  log::info("Device: CPU, {} threads, {} products", at::get_num_threads(), type_name);
}

}  // namespace

Device choose_device(const DeviceOptions& options, const gpu::Cards& cards, bool cpu_has_bf16,
                     const Neighbours& neighbours) {
  if (options.kind == DeviceKind::cuda && cards.visible.empty()) {
    throw UsageError(fmt::format("{} asks for a GPU, but {}; use -device cpu to run without one",
                                 options.asked_by, cards.why_none));
  }
  if (options.kind == DeviceKind::cpu || cards.visible.empty()) {
    const c10::ScalarType type = compute_type(options.precision, cpu_has_bf16);
    if (!options.translates) {
      // LibTorch's fp16 products would take hours for a step on most processors.
      const bool is_auto = type == c10::kHalf || options.precision == Precision::automatic;
      return {.compute_type = is_auto ? compute_type(Precision::automatic, cpu_has_bf16) : type,
              .rounds_to_int16 = options.precision == Precision::int16 ||
                                 (is_auto && !cpu_has_bf16 && cpu_gains_from_int16())};
    }
    return {.packed_type = options.precision == Precision::automatic ? c10::kChar : type};
  }
  if (options.precision >= Precision::int16) {
    throw UsageError(fmt::format("{} is {}, which is for the CPU; use auto, or -device cpu",
                                 options.translates ? "precision" : "model_dtype",
                                 name_of(options.precision)));
  }
  const std::size_t index = card_index(options, cards.visible.size(), neighbours);
  const gpu::Card& card = cards.visible[index];
  if (card.capability < cards.least_capability) {
    throw UsageError(fmt::format(
        "the {} has compute capability {:.1f}, and this build needs {:.1f}; build again with "
        "ONMT_CUDA=12, or use -device cpu",
        card.name, card.capability / 10.0, cards.least_capability / 10.0));
  }
  if (options.precision == Precision::bf16 && !card.has_bf16) {
    throw UsageError(fmt::format("{} is bf16, which the {} does not have; use fp16 or fp32",
                                 options.translates ? "precision" : "model_dtype", card.name));
  }
  return {.place = {c10::kCUDA, static_cast<c10::DeviceIndex>(index)},
          .compute_type = compute_type(options.precision, card.has_bf16),
          .name = card.name,
          .identity = card.identity,
          .capability = card.capability};
}

Device set_up_device(const DeviceOptions& options, const Neighbours& neighbours) {
  install_cpu_allocator();
  tune_heap();
  if (options.threads > 0) {
    at::set_num_threads(options.threads);
  } else if (!environment_variable("OMP_NUM_THREADS")) {
    if (neighbours.count > 1) at::set_num_threads(threads_beside(neighbours));
    keep_threads_within_quota(neighbours);
  }
  ask_only_for_granted_threads();
  // A GPU's backward pass would get its own thread, which could outlast a failed allocation.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  // Looking for GPUs starts their driver, which takes time and memory.
  const gpu::Cards cards = options.kind == DeviceKind::cpu ? gpu::Cards{} : gpu::find_cards();
  Device device = choose_device(options, cards, cpu_multiplies_bf16(), neighbours);
  device.may_lower_threads = options.threads == 0 && !environment_variable("OMP_NUM_THREADS");
  rounds_products_to_int16 = device.rounds_to_int16;
  if (device.place.is_cuda()) {
    // The host has little to do, but its threads spin between steps, each on a whole core.
    constexpr int kThreadsBesideGpu = 4;
    if (device.may_lower_threads)
      at::set_num_threads(std::min(at::get_num_threads(), kThreadsBesideGpu));
    gpu::use(device.place.index());
  }
  if (cards.is_fault) {
    log::warning("No GPU is used: {}", cards.why_none);
  } else if (options.kind == DeviceKind::automatic && cards.visible.empty()) {
    log::info("No GPU is used: {}", cards.why_none);
  }
  if (options.kernels == KernelChoice::reference && device.place.is_cpu())
    log::warning("kernels is reference, which is for GPUs and has no effect on the CPU");
  if (options.precision == Precision::fp16 && device.place.is_cpu() && !options.translates)
    log::warning("model_dtype is fp16, which is for GPUs; on the CPU it counts as auto");
  report(device);
  return device;
}

at::Tensor upload(const at::Tensor& values, at::Device device) {
  // From pinned memory, which its allocator keeps until then, the copy joins the queue of kernels.
  // A stream of its own would need events, and after a kernel's crash those abort in a destructor.
  return (device.is_cuda() ? values.pin_memory() : values)
      .to(at::TensorOptions(device), /*non_blocking=*/true);
}

at::Tensor upload(std::span<const std::int32_t> indices, at::Device device) {
  const at::Tensor values = at::empty({std::ssize(indices)}, at::kLong);
  std::ranges::copy(indices, values.data_ptr<std::int64_t>());
  return upload(values, device);
}

}  // namespace onmt
