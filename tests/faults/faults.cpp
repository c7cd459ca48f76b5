// Linked into a copy of onmt-train. FAULT names what happens to that process, once the file
// FAULT_AFTER exists:
//   out-of-memory, kill, freeze, hang, signal, error: at its next allocation of a tensor
//   slow-save: its next fsync takes six seconds

#include <c10/core/Allocator.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <new>
#include <thread>

#include "data/base/environment.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/runtime/allocator.h"

namespace {

// True once.
bool strikes(std::string_view fault) {
  static const auto chosen = onmt::environment_variable("FAULT");
  static std::atomic<bool> has_struck{false};
  return chosen == fault &&
         onmt::path_exists(onmt::environment_variable("FAULT_AFTER").value_or("")) &&
         !has_struck.exchange(true);
}

struct FaultyAllocator final : c10::Allocator {
  FaultyAllocator() noexcept {
    onmt::install_cpu_allocator();
    pool = c10::GetAllocator(c10::kCPU);
    c10::SetAllocator(c10::kCPU, this, /*priority=*/2);
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    // Smaller ones are also made between a step's micro-batches.
    if (bytes < 1024) return pool->allocate(bytes);
    if (strikes("out-of-memory")) throw std::bad_alloc();
    if (strikes("error")) throw onmt::IoError("the disk is gone");
    if (strikes("hang")) std::this_thread::sleep_for(std::chrono::hours(1));
    for (const auto& [fault, signal] :
         {std::pair{"kill", SIGKILL}, {"freeze", SIGSTOP}, {"signal", SIGTERM}}) {
      if (strikes(fault)) static_cast<void>(std::raise(signal));
    }
    return pool->allocate(bytes);
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return pool->raw_deleter(); }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  c10::Allocator* pool;
} allocator;

}  // namespace

extern "C" int fsync(int fd) {  // NOLINT(readability-inconsistent-declaration-parameter-name)
  if (strikes("slow-save")) std::this_thread::sleep_for(std::chrono::seconds(6));
  return static_cast<int>(::syscall(SYS_fsync, fd));
}
