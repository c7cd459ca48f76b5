#include <new>

#include "onmt/runtime/system_resources.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

void put(const Path& path, std::string_view text) {
  std::filesystem::create_directories(path.parent_path());
  write_file(path, text);
}

TEST_CASE_METHOD(
    ScratchFolder,
    "available memory is the least that the machine and the control groups have left") {
  CHECK_FALSE(available_bytes(".").has_value());
  put("proc/meminfo", "MemTotal: 900 kB\nMemFree: 10 kB\nMemAvailable: 500 kB\n");
  CHECK(available_bytes(".") == 512000);

  SECTION("version 2, with the limit on a parent") {
    put("proc/self/cgroup", "0::/job/task\n");
    put("sys/fs/cgroup/job/task/memory.max", "max\n");
    CHECK(available_bytes(".") == 512000);
    put("sys/fs/cgroup/job/memory.max", "9000\n");
    put("sys/fs/cgroup/job/memory.current", "5000\n");
    put("sys/fs/cgroup/job/memory.stat", "anon 1000\ninactive_file 3000\nactive_file 500\n");
    CHECK(available_bytes(".") == 7500);
    put("sys/fs/cgroup/job/task/memory.high", "6000\n");
    CHECK(available_bytes(".") == 6000);
  }
  SECTION("version 1, in a container that sees only its own group") {
    put("proc/self/cgroup", "5:cpu:/memory\n4:memory:/docker/abc\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    CHECK(available_bytes(".") == 512000);
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 7\ntotal_inactive_file 1000\n");
    CHECK(available_bytes(".") == 6000);
  }
}

TEST_CASE_METHOD(ScratchFolder, "the quota of processors is the tightest of the control groups'") {
  CHECK_FALSE(processor_quota(".").has_value());
  SECTION("version 2") {
    put("proc/self/cgroup", "0::/job/task\n");
    put("sys/fs/cgroup/job/task/cpu.max", "max 100000\n");
    CHECK_FALSE(processor_quota(".").has_value());
    put("sys/fs/cgroup/cpu.max", "250000 100000\n");
    CHECK(processor_quota(".") == 2.5);
    put("sys/fs/cgroup/job/cpu.max", "50000 50000\n");
    CHECK(processor_quota(".") == 1.0);
  }
  SECTION("version 1") {
    put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
    put("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "1000\n");
    put("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "1000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    CHECK_FALSE(processor_quota(".").has_value());
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
    CHECK(processor_quota(".") == 4.0);
  }
}

TEST_CASE("a growth limit makes the heap throw, and ends with its object") {
  const auto take_a_gibibyte = [] { ::operator delete(::operator new(1 << 30)); };
  {
    const GrowthLimit limit(16 << 20);
    CHECK_THROWS_AS(take_a_gibibyte(), std::bad_alloc);
  }
  CHECK_NOTHROW(take_a_gibibyte());
}

}  // namespace
}  // namespace onmt::test
