#include <catch2/generators/catch_generators.hpp>
#include <map>

#include "data/base/random.h"
#include "data/storage/key_counter.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

TEST_CASE_METHOD(ScratchFolder,
                 "counts are exact however few keys fit in memory, and leave no file") {
  const std::size_t keys_in_memory = GENERATE(12U, 1000U, 100000U);
  KeyCounter counter(".", /*workers=*/3, keys_in_memory);
  std::map<std::string, KeyCount> expected;
  Random random(1);
  for (std::uint64_t place = 0; place < 30000; ++place) {
    const std::uint64_t rank = random.below(1 + random.below(8000));
    const std::string key = std::to_string(rank) + std::string(rank % 40, 'x');
    counter.add(random.below(3), key, {.count = 1, .first = place});
    ++expected.try_emplace(key, KeyCount{.first = place}).first->second.count;
  }
  CHECK(list_files(".").empty());
  std::map<std::string, KeyCount> counted;
  std::size_t visits = 0;
  counter.drain([&](std::string_view key, KeyCount total) {
    counted[std::string(key)] = total;
    ++visits;
  });
  CHECK(visits == expected.size());
  CHECK((counted == expected));
}

}  // namespace
}  // namespace onmt::test
