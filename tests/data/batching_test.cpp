#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "data/base/random.h"
#include "data/batching.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

std::vector<std::size_t> random_lengths() {
  Random random(5);
  std::vector<std::size_t> lengths(500);
  for (std::size_t& length : lengths) length = 1 + random.below(random.below(20) == 0 ? 300 : 30);
  return lengths;
}

TEST_CASE("the generator is SplitMix64") {
  Random random(1234567);  // The seed and values of the reference implementation's usual example.
  CHECK(random.next() == 6457827717110365317U);
  CHECK(random.next() == 3203168211198807973U);
}

TEST_CASE("a batch never exceeds its size unless one item alone does, and no item is lost") {
  const auto lengths = random_lengths();
  const BatchLimit limit{.size = GENERATE(1U, 7U, 100U, 4096U),
                         .unit = GENERATE(BatchUnit::tokens, BatchUnit::sentences)};
  std::vector<int> uses(lengths.size(), 0);
  for (const auto& batch : plan_batches(lengths, limit, 3)) {
    std::size_t longest = 0;
    for (const std::uint32_t item : batch) {
      longest = std::max(longest, lengths[item]);
      ++uses[item];
    }
    const std::size_t cost = batch.size() * (limit.unit == BatchUnit::tokens ? longest : 1);
    CHECK((cost <= limit.size || batch.size() == 1));
  }
  CHECK(uses == std::vector<int>(lengths.size(), 1));
}

TEST_CASE("batches are sorted by length and filled to their limit") {
  const std::vector<std::size_t> lengths{5, 2, 3, 2, 12, 3, 5};
  CHECK(plan_batches(lengths, {.size = 10, .unit = BatchUnit::tokens}, std::nullopt) ==
        BatchPlan{{1, 3, 2}, {5, 0}, {6}, {4}});
}

TEST_CASE("a pair's target counts its start and end tokens") {
  const std::vector<TokenId> three{4, 5, 6};
  EncodedPairs pairs;
  for (int pair = 0; pair < 2; ++pair) pairs.add({.source = three, .target = three});
  CHECK(plan_batches(pairs, {.size = 10, .unit = BatchUnit::tokens}, std::nullopt).size() == 1);
  CHECK(plan_batches(pairs, {.size = 9, .unit = BatchUnit::tokens}, std::nullopt).size() == 2);
  CHECK(pairs.predicted_tokens() == 8);
}

TEST_CASE("the order of batches depends on the key alone") {
  const auto plan = [](std::uint64_t key) {
    return plan_batches(random_lengths(), {.size = 8}, key);
  };
  const BatchPlan first = plan(1);
  CHECK(plan(1) == first);
  CHECK(plan(2) != first);
}

TEST_CASE("a full batch gives up pairs down to a multiple, and never passes its limit") {
  std::vector<std::size_t> lengths(13, 2);
  lengths.insert(lengths.end(), {9, 9, 9});
  std::vector<std::size_t> sizes;
  for (const auto& batch :
       plan_batches(lengths, {.size = 20, .unit = BatchUnit::tokens, .multiple = 4}, std::nullopt))
    sizes.push_back(batch.size());
  CHECK(sizes == std::vector<std::size_t>{8, 4, 2, 2});
}

TEST_CASE("every other pair is reversed, and a source keeps its end token") {
  using Ids = std::vector<TokenId>;
  EncodedPairs batch;
  batch.add({.source = Ids{10, 11, 3}, .target = Ids{20}, .line = 7});
  batch.add({.source = Ids{12, 3}, .target = Ids{21, 22}, .line = 8});
  const auto is = [](const EncodedPair& pair, const Ids& source, const Ids& target) {
    return std::ranges::equal(pair.source, source) && std::ranges::equal(pair.target, target);
  };
  const EncodedPairs ended = with_half_reversed(batch, 0, 3);
  CHECK(is(ended[0], {20, 3}, {10, 11}));
  CHECK(ended[0].line == 7);
  CHECK(is(ended[1], {12, 3}, {21, 22}));
  const EncodedPairs plain = with_half_reversed(batch, 1, std::nullopt);
  CHECK(is(plain[0], {10, 11, 3}, {20}));
  CHECK(is(plain[1], {21, 22}, {12, 3}));
}

}  // namespace
}  // namespace onmt::test
