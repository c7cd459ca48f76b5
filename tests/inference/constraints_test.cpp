#include "onmt/inference/search/constraints.h"

#include <ATen/ops/zeros.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <cmath>

#include "tests/support/searches.h"

namespace onmt::test {
namespace {

// Where the phrase starts, each time that it comes.
std::vector<std::size_t> places_of(const Ids& phrase, const Ids& tokens) {
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at + phrase.size() <= tokens.size(); ++at) {
    if (std::ranges::equal(std::span(tokens).subspan(at, phrase.size()), phrase))
      places.push_back(at);
  }
  return places;
}

// It writes 4 5 6 7 and ends, whatever else stands between them. It finds 8 and 9 unlikely, but
// least so after 5.
class Reciter final : public NextTokenModel {
 public:
  [[nodiscard]] bool takes_sentences_midway() const override { return true; }
  void add(const Sequences& /*source*/) override {}
  NextScores advance(const NextTokens& next) override {
    const at::Tensor logits = at::zeros({std::ssize(next.tokens), 10});
    Ids due;
    for (std::int64_t row = 0; const TokenId token : next.tokens) {
      const std::int32_t parent = next.parents[static_cast<std::size_t>(row)];
      due.push_back(parent == kNoParent ? 4 : due_[static_cast<std::size_t>(parent)]);
      if (token == due.back() && token < 8) ++due.back();
      logits[row][due.back() == 8 ? kSpecials.end : due.back()] = 10;
      logits[row][8] = token == 5 ? -1 : -5;
      logits[row++][9] = token == 8 ? 9 : -5;
    }
    due_ = due;
    return {.values = logits};
  }

 private:
  Ids due_;
};

TEST_CASE("a required phrase comes where it costs least, though no beam would find it there") {
  Reciter model;
  const auto found = run_jobs(
      model, {{.source = {4, 4, 4}, .constraints = {{.forms = {{8, 9}}}}}, {.source = {4, 4, 4}}},
      {.beam_size = 4});
  CHECK(found[0][0].tokens == Ids{4, 5, 8, 9, 6, 7});
  CHECK(found[1][0].tokens == Ids{4, 5, 6, 7});
}

TEST_CASE("the likelier of two forms is taken, and one that is there already changes nothing") {
  Reciter model;
  const auto found = run_jobs(
      model, {{.source = {4, 4, 4}, .constraints = {{.forms = {{9}, {5, 6}}}}}}, {.beam_size = 4});
  CHECK(found[0][0].tokens == Ids{4, 5, 6, 7});
}

TEST_CASE("with random weights, unique phrases come once and in order, at their true probability") {
  const auto model =
      random_model(small_model_options(), at::kFloat, 12, GENERATE(range<std::uint64_t>(1, 17)));
  const BeamRule rule = GENERATE(BeamRule::opennmt, BeamRule::transformers);
  const Ids source{4, 5, 6, 7, 8, 9};
  const std::vector<Constraint> constraints{
      {{{4, 5}}, true, true}, {{{4, 6}}, true, true}, {{{7}, {8, 9}}}};
  ModelDecoder decoder({{.model = model.get()}});
  const Hypothesis found =
      run_jobs(decoder, {{.source = source, .forced = {11}, .constraints = constraints}},
               {.beam_size = 4, .beam_rule = rule})[0][0];
  REQUIRE(found.tokens.at(0) == 11);
  const auto first = places_of({4, 5}, found.tokens);
  const auto second = places_of({4, 6}, found.tokens);
  CHECK(first.size() <= 1);
  CHECK(second.size() <= first.size());
  if (!found.reached_limit) {
    REQUIRE(second.size() == 1);
    CHECK(first[0] < second[0]);
    CHECK(places_of({7}, found.tokens).size() + places_of({8, 9}, found.tokens).size() > 0);
  }
  Ids all = found.tokens;
  if (!found.reached_limit) all.push_back(kSpecials.end);
  double expected = 0;
  for (auto end = all.begin(); end != all.end(); ++end)
    expected += full_pass(*model, source, Ids(all.begin(), end))[*end].item<double>();
  CHECK(std::abs(found.log_probability - expected) < 1e-3);
}

TEST_CASE("a phrase that is broken off starts over, also with the token that breaks it") {
  const std::vector<Constraint> constraints{{.forms = {{4, 5, 6}}}};
  const ConstraintTrie trie(constraints);
  ConstraintTrie::State state;
  std::vector<std::size_t> progress;
  for (const TokenId token : {4, 5, 9, 4, 4, 5, 6, 9}) {
    state = trie.after(state, token).value_or(ConstraintTrie::State());
    progress.push_back(trie.progress(state));
  }
  CHECK(progress == std::vector<std::size_t>{1, 2, 0, 1, 1, 2, 3, 3});
  CHECK(trie.has_all(state));
}

TEST_CASE("the beam keeps the likeliest of each stage, and fills up with the likeliest others") {
  const std::vector<std::size_t> progress{1, 1, 0, 2, 2, 3, 4};
  CHECK(choose_by_progress(progress, 4) == std::vector<std::size_t>{0, 1, 3, 5});
  CHECK(choose_by_progress(std::span(progress).first(2), 4) == std::vector<std::size_t>{0, 1});
}

}  // namespace
}  // namespace onmt::test
