#include "onmt/runtime/memory_budget.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/runtime/allocator.h"
#include "onmt/runtime/system_resources.h"

namespace onmt {
namespace {

std::uint64_t less(std::uint64_t amount, std::uint64_t taken) {
  return amount - std::min(amount, taken);
}

// A card does not tell one process's share from another's. What was in use at the start counts as
// ours up to the size of a bare context, and so does all growth outside the allocator since then.
std::uint64_t measured_context_bytes(const gpu::Memory& memory) {
  constexpr std::uint64_t kLargestBareContext = 640 * kMebibyte;
  const std::uint64_t outside = less(memory.total - memory.free, memory.pooled);
  return std::min(memory.used_at_start, kLargestBareContext) + less(outside, memory.used_at_start);
}

// On the CPU this is for MPI's buffers.
std::uint64_t overhead_bytes(bool is_for_gpu, bool has_other_ranks) {
  if (!is_for_gpu) return has_other_ranks ? 16 * kMebibyte : 0;
  gpu::release_cache();
  return context_bytes(gpu::memory());
}

// The most memory that this process could have, including what it holds already.
std::optional<std::uint64_t> most_bytes(bool is_for_gpu, const Neighbours& neighbours) {
  if (is_for_gpu) {
    const gpu::Memory memory = gpu::memory();
    return memory.free + memory.pooled + measured_context_bytes(memory);
  }
  const auto available = available_bytes();
  if (!available) return std::nullopt;
  return (*available / neighbours.count) + resident_bytes();
}

}  // namespace

std::uint64_t context_bytes(const gpu::Memory& memory) {
  // CUDA loads each kernel at its first use. The rounding gives repeated runs the same plan.
  constexpr std::uint64_t kLaterKernels = 192 * kMebibyte;
  constexpr std::uint64_t kStep = 64 * kMebibyte;
  return (measured_context_bytes(memory) + kLaterKernels + kStep - 1) / kStep * kStep;
}

bool recover_from_gpu_shortage(const c10::Error& error) {
  const std::string_view message = error.what_without_backtrace();
  if (message.find("CUBLAS_STATUS_ALLOC_FAILED") == std::string_view::npos &&
      message.find("CUDA error: out of memory") == std::string_view::npos)
    return false;
  gpu::release_cache();
  return true;
}

MemoryBudget::MemoryBudget(std::optional<std::uint64_t> limit, const Device& device,
                           const Neighbours& neighbours, bool has_other_ranks)
    : is_given_(limit.has_value()),
      is_for_gpu_(device.place.is_cuda()),
      overhead_(overhead_bytes(is_for_gpu_, has_other_ranks)) {
  constexpr std::uint64_t kUnknown = std::numeric_limits<std::int64_t>::max();
  const auto available = most_bytes(is_for_gpu_, neighbours);
  const std::uint64_t most = available.value_or(kUnknown);
  limit_ = limit.value_or(most / 10 * 9);
  if (!limit && !available) {
    log::warning("The system does not say how much memory is free; set memory_limit");
  } else if (limit_ > most && is_for_gpu_) {
    log::warning("{} is more than the {} that the card has free, so pieces may have to start over",
                 describe(), format_bytes(most));
  } else if (limit_ > most) {
    log::warning("{} is more than the {} that is available now, so the system may kill this run",
                 describe(), format_bytes(most));
  } else {
    log::info("Staying within {}", describe());
  }
}

std::string MemoryBudget::describe() const {
  return fmt::format("{} ({}{})", is_given_ ? "memory_limit" : "the available memory",
                     format_bytes(limit_), is_for_gpu_ ? " on the GPU" : "");
}

std::uint64_t MemoryBudget::other_bytes(std::uint64_t host_bytes) const {
  return overhead_ + (is_for_gpu_ ? 0 : std::max(host_bytes, least_host_bytes_));
}

MemoryBudget MemoryBudget::keeping(std::uint64_t host_bytes) const {
  MemoryBudget copy = *this;
  copy.least_host_bytes_ = host_bytes;
  return copy;
}

void MemoryBudget::reserve(std::uint64_t host_bytes) const {
  (is_for_gpu_ ? gpu::limit_pool : limit_tensor_bytes)(less(limit_, other_bytes(host_bytes)));
}

std::uint64_t MemoryBudget::left_beside(std::uint64_t host_bytes) const {
  return less(limit_,
              other_bytes(host_bytes) + (is_for_gpu_ ? gpu::memory().live : live_tensor_bytes()));
}

void MemoryBudget::fit_threads(const Device& device, std::uint64_t needed) const {
  if (is_for_gpu_ || !device.may_lower_threads) return;
  const std::uint64_t spare = less(limit_, less(needed, thread_reserve_bytes() - kBytesPerThread));
  const std::uint64_t threads = 1 + (spare / 2 / kBytesPerThread);
  if (std::cmp_greater_equal(threads, at::get_num_threads())) return;
  log::info("Using {} threads instead of {}, since each takes {} of {}", threads,
            at::get_num_threads(), format_bytes(kBytesPerThread), describe());
  at::set_num_threads(static_cast<int>(threads));
}

std::uint64_t MemoryNeed::total() const {
  std::uint64_t bytes = 0;
  for (const Part& part : parts) bytes += part.bytes;
  return bytes;
}

std::string MemoryNeed::describe_shortage(std::string_view work, const MemoryBudget& budget) const {
  // What the program holds varies a little between invocations, and the sum is printed rounded.
  constexpr std::uint64_t kMargin = 12 * kMebibyte;
  std::string list;
  for (const Part& part : parts) {
    if (part.bytes > 0)
      list += fmt::format("{}{} {}", list.empty() ? "" : ", ", part.name, format_bytes(part.bytes));
  }
  const Part& largest = *std::ranges::max_element(
      parts, {}, [](const Part& part) { return part.remedy.empty() ? 0 : part.bytes; });
  return fmt::format(
      "{} needs at least {} and must stay within {}: {}. Give it more memory, or shrink {}, the "
      "largest part that can shrink: {}",
      work, format_bytes(total() + kMargin), budget.describe(), list, largest.name, largest.remedy);
}

std::uint64_t MemoryBudget::pooled_bytes() const {
  return is_for_gpu_ ? gpu::memory().pooled : resident_tensor_bytes();
}

std::uint64_t MemoryBudget::held_bytes() const {
  return is_for_gpu_ ? overhead_ + gpu::memory().pooled : resident_bytes();
}

std::uint64_t MemoryBudget::peak_bytes() const {
  return is_for_gpu_ ? overhead_ + gpu::memory().peak_pooled : peak_resident_bytes();
}

std::uint64_t resident_other_bytes() {
  return less(resident_bytes(), resident_tensor_bytes());
}

std::uint64_t compute_overhead_bytes() {
  return (24 * kMebibyte) + thread_reserve_bytes();
}

std::uint64_t thread_reserve_bytes() {
  return static_cast<std::uint64_t>(at::get_num_threads()) * kBytesPerThread;
}

}  // namespace onmt
