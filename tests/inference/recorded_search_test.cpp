#include <ATen/ops/tensor.h>

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "data/base/json.h"
#include "onmt/model/positions.h"
#include "tests/support/files.h"
#include "tests/support/searches.h"

// scripts/check-search makes the fixture.
namespace onmt::test {
namespace {

// The next token's scores and the attention depend on the last token alone.
class RecordedTables final : public NextTokenModel {
 public:
  explicit RecordedTables(const Json& known)
      : logs_(at::tensor(known["log_probabilities"].get<std::vector<float>>()).view({9, -1})),
        attention_(at::tensor(known["attention"].get<std::vector<float>>()).view({9, -1})) {}

  [[nodiscard]] bool takes_sentences_midway() const override { return true; }
  void add(const Sequences& /*source*/) override {}
  NextScores advance(const NextTokens& next) override {
    const at::Tensor rows = at::tensor(next.tokens);
    return {.values = logs_.index_select(0, rows),
            .are_normalized = true,
            .attention = {attention_.index_select(0, rows)}};
  }

 private:
  at::Tensor logs_;
  at::Tensor attention_;
};

TEST_CASE("stepwise_penalty and ratio find what OpenNMT-py finds", "[recorded search]") {
  const Json fixture =
      parse_json(read_file(source_dir() / "tests/fixtures/opennmt-py-search.json"));
  int changed_by_ratio = 0;
  for (const Json& known : fixture["cases"]) {
    changed_by_ratio += known["found"][0] == known["found"][1] ? 0 : 1;
    for (std::size_t index = 0; const Json& setting : fixture["settings"]) {
      CAPTURE(setting.dump());
      RecordedTables model(known);
      const auto found =
          run_jobs(model, {{.source = {4, 4, 4, 4}}},
                   {.beam_size = 3,
                    .length_penalty = value_named<LengthPenalty>(setting[0].get<std::string>()),
                    .min_length = 2,
                    .max_length = 12,
                    .max_length_ratio = 0,
                    .n_best = 2,
                    .coverage_penalty = value_named<CoveragePenalty>(setting[1].get<std::string>()),
                    .beta = 0.8,
                    .penalizes_stepwise = setting[2],
                    .stopping_ratio = setting[3]})[0];
      const Json& expected = known["found"][index++];
      REQUIRE(found.size() == expected.size());
      for (std::size_t rank = 0; rank < found.size(); ++rank) {
        CHECK(found[rank].tokens == expected[rank]["tokens"].get<Ids>());
        CHECK(std::abs(found[rank].score - expected[rank]["score"].get<double>()) < 1e-4);
      }
    }
  }
  CHECK(changed_by_ratio > 0);
}

TEST_CASE("a step past the kept positions computes only the rows that it needs") {
  SinusoidalPositions positions(8, PositionKind::interleaved);
  const std::vector<std::int32_t> wanted{900, 3, 900, 511, 512};
  const auto [table, rows] = positions.look_up(wanted);
  CHECK(table.size(0) == 4);
  const at::Tensor all = positions.first_rows(901);
  for (std::size_t at = 0; at < wanted.size(); ++at)
    CHECK(table[rows.at(at)].equal(all[wanted[at]]));
}

}  // namespace
}  // namespace onmt::test
