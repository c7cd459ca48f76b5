#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "tests/support/files.h"

namespace onmt::test {

// What `action` writes to stderr. It needs a ScratchFolder.
template <class Action>
std::string log_of(const Action& action) {
  const int original = ::dup(STDERR_FILENO);
  const int file = ::creat("stderr.log", 0600);
  ::dup2(file, STDERR_FILENO);
  ::close(file);
  const auto restore = [&] {
    ::dup2(original, STDERR_FILENO);
    ::close(original);
  };
  try {
    action();
  } catch (...) {
    restore();
    throw;
  }
  restore();
  return read_file("stderr.log");
}

}  // namespace onmt::test
