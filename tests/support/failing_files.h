#pragma once

#include <cstdint>

namespace onmt::test {

enum class FileFault : std::uint8_t {
  once,          // One call fails, as on a disk that is briefly full.
  from_then_on,  // Not even cleaning up works, which leaves what a killed process would.
};

// While it lives, this thread's Nth call that changes a file fails with ENOSPC, counting from 0. It
// stands in for the C library's functions, so the code under test needs no hook.
class FailingFiles {
 public:
  FailingFiles(int call, FileFault fault);
  FailingFiles(const FailingFiles&) = delete;
  FailingFiles& operator=(const FailingFiles&) = delete;
  ~FailingFiles();

  // Whether the most recent FailingFiles made a call fail.
  static bool has_struck();
};

}  // namespace onmt::test
