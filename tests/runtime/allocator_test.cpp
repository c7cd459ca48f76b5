#include <ATen/ops/ones.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <span>

#include "data/base/random.h"
#include "onmt/runtime/allocator.h"
#include "onmt/runtime/block_pool.h"

namespace onmt::test {
namespace {

constexpr std::size_t kSegment = 1 << 18;

TEST_CASE(
    "pooled blocks are aligned, never overlap, and with the kept pages stay within the limit") {
  BlockPool pool(kSegment);
  const std::size_t limit = GENERATE(5 * kSegment, 100 * kSegment);
  pool.set_limit(limit);
  Random random(1);
  std::vector<std::pair<std::span<std::byte>, std::byte>> live;
  for (int round = 0; round < 2000; ++round) {
    if (live.size() < 20) {
      const std::size_t bytes = 1 + random.below(round % 50 == 0 ? 3 * kSegment : kSegment / 8);
      if (pool.used_bytes() + BlockPool::rounded(bytes) > limit) {
        REQUIRE_THROWS_AS(pool.allocate(bytes), std::bad_alloc);
        continue;
      }
      const std::span block(pool.allocate(bytes), bytes);
      REQUIRE(reinterpret_cast<std::uintptr_t>(block.data()) % 64 == 0);
      std::ranges::fill(block, live.emplace_back(block, static_cast<std::byte>(round)).second);
    }
    REQUIRE(pool.resident_bytes() <= limit);
    if (random.below(5) < 2) continue;
    random.shuffle(live);
    const auto [block, mark] = live.back();
    REQUIRE(std::ranges::count(block, mark) == std::ssize(block));
    pool.release(block.data());
    live.pop_back();
  }
  for (const auto& [block, mark] : live) pool.release(block.data());
  CHECK(pool.used_bytes() == 0);
  CHECK(pool.resident_bytes() > 0);
  pool.set_limit(0);
  CHECK(pool.resident_bytes() == 0);
}

TEST_CASE("freed blocks merge, and serve other sizes without more memory") {
  BlockPool pool(kSegment);
  std::vector<std::byte*> quarters(4);
  for (std::byte*& quarter : quarters) quarter = pool.allocate(kSegment / 4);
  for (const std::size_t index : {0U, 2U, 1U}) pool.release(quarters[index]);
  CHECK(pool.allocate(3 * kSegment / 4) == quarters[0]);
  CHECK(pool.mapped_bytes() == kSegment);
}

TEST_CASE("idle segments that are too small are given back") {
  BlockPool pool(kSegment);
  pool.release(pool.allocate(kSegment));
  pool.allocate(2 * kSegment);
  CHECK(pool.mapped_bytes() == 2 * kSegment);
}

TEST_CASE("LibTorch's tensors come from the pool once it is installed") {
  install_cpu_allocator();
  const std::uint64_t before = live_tensor_bytes();
  at::Tensor tensor = at::ones({1 << 20});
  CHECK(live_tensor_bytes() == before + (4 << 20));
  CHECK(resident_tensor_bytes() >= (4 << 20));
  tensor.reset();
  CHECK(live_tensor_bytes() == before);
}

}  // namespace
}  // namespace onmt::test
