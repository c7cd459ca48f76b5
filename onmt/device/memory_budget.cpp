#include "onmt/device/memory_budget.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <limits>

#include "onmt/device/allocator.h"
#include "onmt/device/system_memory.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"

namespace onmt {
namespace {

std::uint64_t less(std::uint64_t amount, std::uint64_t taken) {
  return amount - std::min(amount, taken);
}

}  // namespace

MemoryBudget::MemoryBudget(std::optional<std::uint64_t> limit) : is_given_(limit.has_value()) {
  constexpr std::uint64_t kUnknown = std::numeric_limits<std::int64_t>::max();
  const auto available = available_bytes();
  const std::uint64_t most = available ? *available + resident_bytes() : kUnknown;
  limit_ = limit.value_or(most / 10 * 9);
  if (!limit && !available) {
    log::warning("The system does not say how much memory is free; set memory_limit");
  } else if (limit_ > most) {
    log::warning("{} is more than the {} that is available now, so the system may kill this run",
                 describe(), format_bytes(most));
  } else {
    log::info("Staying within {}", describe());
  }
}

std::string MemoryBudget::describe() const {
  return fmt::format("{} ({})", is_given_ ? "memory_limit" : "the available memory",
                     format_bytes(limit_));
}

void MemoryBudget::reserve(std::uint64_t other_bytes) const {
  limit_tensor_bytes(less(limit_, other_bytes));
}

std::uint64_t MemoryBudget::left_beside(std::uint64_t other_bytes) const {
  return less(limit_, other_bytes + live_tensor_bytes());
}

std::uint64_t resident_other_bytes() {
  return less(resident_bytes(), resident_tensor_bytes());
}

std::uint64_t compute_overhead_bytes() {
  return (24 + (8 * static_cast<std::uint64_t>(at::get_num_threads()))) * kMebibyte;
}

}  // namespace onmt
