#include "tests/support/failing_files.h"

#include <dlfcn.h>
#include <linux/fcntl.h>
#include <sys/types.h>

#include <cerrno>

namespace onmt::test {
namespace {

struct Plan {
  bool is_armed = false;
  int calls_left = 0;
  FileFault fault = FileFault::once;
};

thread_local Plan plan;

template <class Result, class... Arguments>
Result call_or_fail(bool counts, const char* name, Arguments... arguments) {
  if (plan.is_armed && counts) {
    const int left = plan.calls_left--;
    if (left == 0 || (left < 0 && plan.fault == FileFault::from_then_on)) {
      errno = ENOSPC;
      return -1;
    }
  }
  return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_NEXT, name))(arguments...);
}

}  // namespace

FailingFiles::FailingFiles(int call, FileFault fault) {
  plan = {.is_armed = true, .calls_left = call, .fault = fault};
}

FailingFiles::~FailingFiles() {
  plan.is_armed = false;
}

bool FailingFiles::has_struck() {
  return plan.calls_left < 0;
}

// The symbols are the C library's; the names differ so as not to clash with its declarations.
// NOLINTBEGIN(misc-use-internal-linkage): the linker must see them.
int failing_open(const char* path, int flags, mode_t mode) asm("open");
int failing_open(const char* path, int flags, mode_t mode) {
  return call_or_fail<int>((flags & O_CREAT) != 0, "open", path, flags, mode);
}

ssize_t failing_write(int file, const void* bytes, size_t count) asm("write");
ssize_t failing_write(int file, const void* bytes, size_t count) {
  return call_or_fail<ssize_t>(file > 2, "write", file, bytes, count);
}

int failing_fsync(int file) asm("fsync");
int failing_fsync(int file) {
  return call_or_fail<int>(true, "fsync", file);
}

int failing_rename(const char* from, const char* to) asm("rename");
int failing_rename(const char* from, const char* to) {
  return call_or_fail<int>(true, "rename", from, to);
}

int failing_remove(const char* path) asm("remove");
int failing_remove(const char* path) {
  return call_or_fail<int>(true, "remove", path);
}
// NOLINTEND(misc-use-internal-linkage)

}  // namespace onmt::test
