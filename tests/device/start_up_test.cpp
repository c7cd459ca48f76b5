#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <array>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_adapters.hpp>
#include <catch2/matchers/catch_matchers_container_properties.hpp>
#include <stdexcept>

#include "onmt/ops/cuda/backend.h"
#include "onmt/ops/cuda/probes.h"
#include "onmt/ops/cuda/start_up_check.h"
#include "onmt/ops/dispatch.h"
#include "tests/device/emulation.h"
#include "tests/device/test_device.h"
#include "tests/support/checks.h"
#include "tests/support/logged.h"

namespace onmt::test {
namespace {

std::vector<std::string> faulty_ops(at::ScalarType type, ops::Backend backend) {
  std::vector<std::string> found;
  for (const auto& [op, reason] : ops::cuda::remove_faulty_ops(backend, test_device(), type))
    found.emplace_back(op).append(": ").append(reason);
  return found;
}

std::vector<std::string> faulty_ops_with(const emulation::Faults& faults) {
  emulation::planted_faults() = faults;
  const auto mend = c10::make_scope_exit([] { emulation::planted_faults() = {}; });
  std::vector<std::string> found = faulty_ops(at::kFloat, ops::cuda::make_backend());
  // Only 16 bits reach the kernels for tensor cores.
  if (found.empty()) found = faulty_ops(at::kBFloat16, ops::cuda::make_backend());
  return found;
}

TEST_CASE("every kernel passes the start-up check", "[device][start-up][kernels]") {
  const at::ScalarType type =
      GENERATE(filter(&test_device_has, values({at::kFloat, at::kBFloat16, at::kHalf})));
  CAPTURE(type);
  CHECK_THAT(faulty_ops(type, ops::cuda::make_backend()), Catch::Matchers::IsEmpty());
}

TEST_CASE("the start-up check has a probe for each op of the CUDA back end") {
  ops::Backend backend = ops::cuda::make_backend();
  for (const ops::cuda::Probe& probe : ops::cuda::probes()) probe.remove(backend);
  struct Table {
    std::array<std::uintptr_t, offsetof(ops::Backend, footprint) / sizeof(void*)> functions;
    ops::Footprint footprint;
  };
  for (const std::uintptr_t function : std::bit_cast<Table>(backend).functions)
    CHECK(function == 0);
}

TEST_CASE("the start-up check notices the removal of any barrier", "[emulated][mutation]") {
  REQUIRE(faulty_ops_with({}).empty());
  const auto barriers = emulation::barriers_seen();
  CHECK(barriers.size() >= 10);
  for (const std::string& barrier : barriers) {
    INFO(barrier);
    CHECK(!faulty_ops_with({.skipped_barrier = barrier}).empty());
  }
}

TEST_CASE("the start-up check notices a shifted index in any kernel", "[emulated][mutation]") {
  REQUIRE(faulty_ops_with({}).empty());
  const auto kernels = emulation::kernels_seen();
  CHECK(kernels.size() == std::variant_size_v<ops::cuda::Kernel>);
  for (const std::string_view kernel : kernels) {
    INFO(kernel);
    CHECK(!faulty_ops_with({.shifted_kernel = kernel}).empty());
  }
}

TEST_CASE("an op that fails to launch is taken out, with the first line of its error") {
  ops::Backend backend = ops::cuda::make_backend();
  backend.rotate = [](const at::Tensor& /*input*/,
                      const ops::Rotation& /*rotation*/) -> at::Tensor {
    throw std::runtime_error("no kernel image is available\nand some advice");
  };
  CHECK(faulty_ops(at::kFloat, backend) ==
        std::vector<std::string>{"rotate: it fails with 'no kernel image is available'"});
}

TEST_CASE_METHOD(ScratchFolder, "a wrong kernel is replaced by its reference, with a warning",
                 "[emulated]") {
  const WithGpuBackend restored({});
  const Device device{.place = test_device(), .capability = 90};
  const ops::Backend& installed = ops::choose_backend(test_device(), at::kFloat);
  emulation::planted_faults().shifted_kernel = ops::cuda::AttendBackward::kName;
  const std::string log =
      log_of([&] { ops::cuda::install_checked_backend(device, KernelChoice::automatic); });
  emulation::planted_faults() = {};
  CHECK_THAT(log, ContainsSubstring("kernel for self_attention is replaced by its reference") &&
                      ContainsSubstring("Kernels: 20 of 22 passed"));
  CHECK((installed.self_attention == ops::reference_backend().self_attention));
  CHECK(installed.footprint.pads({.longest = 9, .head_width = 8}));
  CHECK((installed.linear == ops::cuda::make_backend().linear));
}

TEST_CASE_METHOD(ScratchFolder,
                 "on request, and on a card before Turing, only the reference runs") {
  const WithGpuBackend restored(ops::cuda::make_backend());
  const bool is_old = GENERATE(false, true);
  const std::string log = log_of([&] {
    ops::cuda::install_checked_backend({.place = test_device(), .capability = is_old ? 70 : 90},
                                       is_old ? KernelChoice::automatic : KernelChoice::reference);
  });
  CHECK((log.find("older than Turing") != std::string::npos) == is_old);
  const ops::Backend& installed = ops::choose_backend(test_device(), at::kFloat);
  CHECK((installed.linear == ops::reference_backend().linear));
  // Flash attention's sums for 16 heads of 64 columns, in a tile of 128 queries.
  CHECK(installed.footprint.attention_bytes({.longest = 8, .head_width = 64, .padded_heads = 16}) >=
        std::size_t{16} * 128 * 64 * 4);
}

TEST_CASE("a device on which stock operators fail is named, and no kernel is blamed",
          "[emulated]") {
  const KernelChoice choice = GENERATE(KernelChoice::automatic, KernelChoice::reference);
  test_device();
  limit_test_device(0);
  const auto mend = c10::make_scope_exit(unlimit_test_device);
  CHECK_THROWS_WITH(ops::cuda::install_checked_backend(
                        {.place = test_device(), .name = "T4", .capability = 75}, choice),
                    ContainsSubstring("the T4 fails at a first small product"));
}

}  // namespace
}  // namespace onmt::test
