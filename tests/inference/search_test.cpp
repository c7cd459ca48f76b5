#include <ATen/ops/tensor.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <cmath>

#include "tests/support/searches.h"

namespace onmt::test {
namespace {

// Every possible output of the tokens <unk>, 4 and 5, with its log-probability as the score.
std::vector<Hypothesis> all_outputs(const Model& model, const Ids& source, std::size_t max_length) {
  std::vector<Hypothesis> outputs;
  std::vector<Hypothesis> open(1);
  while (!open.empty()) {
    const Hypothesis prefix = open.back();
    open.pop_back();
    const at::Tensor next = full_pass(model, source, prefix.tokens);
    outputs.push_back(
        {.tokens = prefix.tokens, .score = prefix.score + next[kSpecials.end].item<double>()});
    for (const TokenId token : {0, 4, 5}) {
      Hypothesis longer{.tokens = prefix.tokens,
                        .score = prefix.score + next[token].item<double>()};
      longer.tokens.push_back(token);
      longer.reached_limit = longer.tokens.size() == max_length;
      (longer.reached_limit ? outputs : open).push_back(longer);
    }
  }
  return outputs;
}

std::size_t length_of(const Hypothesis& output) {
  return output.tokens.size() + (output.reached_limit ? 0 : 1);
}

// A model of six tokens that is sure enough of itself to prefer long outputs now and then.
std::unique_ptr<Model> six_token_model(std::uint64_t seed) {
  auto model = random_model(small_model_options(), at::kFloat, 6, seed);
  model->output_layer().weight->value.mul_(3);
  return model;
}

// The next token depends on the last one alone.
class Bigrams final : public NextTokenModel {
 public:
  [[nodiscard]] bool takes_sentences_midway() const override { return true; }
  void add(const Sequences& /*source*/) override {}
  NextScores advance(const NextTokens& next) override {
    std::vector<float> table;
    for (const TokenId token : next.tokens) {
      // Columns: <unk>, <blank>, <s>, </s>, 4, 5.
      if (token == kSpecials.start) table.insert(table.end(), {0, 0, 0, 0.1F, 0.5F, 0.4F});
      if (token == 4) table.insert(table.end(), {0, 0, 0, 0.4F, 0.3F, 0.3F});
      if (token == 5) table.insert(table.end(), {0, 0, 0, 0.9F, 0.05F, 0.05F});
    }
    return {.values = at::tensor(table).view({-1, 6}).log()};
  }
};

TEST_CASE("a beam that holds every hypothesis finds what exhaustive search finds") {
  const auto model = six_token_model(GENERATE(range<std::uint64_t>(1, 13)));
  const std::size_t min_length = GENERATE(0U, 2U);
  const Ids source{4, 5, 4};
  Hypothesis best{.score = -1e9};
  for (const Hypothesis& output : all_outputs(*model, source, 4)) {
    if (output.tokens.size() >= min_length && output.score > best.score) best = output;
  }
  const Hypothesis found = search(*model, {source},
                                  {.beam_size = 128,
                                   .length_penalty = LengthPenalty::none,
                                   .min_length = min_length,
                                   .max_length = 4})[0];
  CHECK(found.tokens == best.tokens);
  CHECK(found.reached_limit == best.reached_limit);
  CHECK(std::abs(found.score - best.score) < 1e-4);
}

TEST_CASE(
    "with a length penalty it finds the best output up to the step where the likeliest one ends") {
  const auto model = six_token_model(GENERATE(range<std::uint64_t>(1, 13)));
  const auto outputs = all_outputs(*model, {5, 4}, 4);
  // The log-probability of tokens that have not ended yet.
  const auto prefix_score = [&](const Ids& tokens) {
    double score = 0;
    for (auto end = tokens.begin(); end != tokens.end(); ++end)
      score += full_pass(*model, {5, 4}, Ids(tokens.begin(), end))[*end].item<double>();
    return score;
  };
  const auto ends_on_top = [&](std::size_t length) {
    double ended = -1e9;
    double open = -1e9;
    for (const Hypothesis& output : outputs) {
      if (length_of(output) == length) ended = std::max(ended, output.score);
      if (output.tokens.size() == length) open = std::max(open, prefix_score(output.tokens));
    }
    return ended > open;
  };
  std::size_t last_step = 1;
  while (last_step < 4 && !ends_on_top(last_step)) ++last_step;

  for (const LengthPenalty penalty : {LengthPenalty::average, LengthPenalty::wu}) {
    Hypothesis best{.score = -1e9};
    for (Hypothesis output : outputs) {
      const auto counted = static_cast<double>(length_of(output) + 1);
      output.score /= std::pow(penalty == LengthPenalty::wu ? (5 + counted) / 6 : counted, 1.5);
      if (length_of(output) <= last_step && output.score > best.score) best = output;
    }
    const Hypothesis found =
        search(*model, {{5, 4}},
               {.beam_size = 128, .length_penalty = penalty, .alpha = 1.5, .max_length = 4})[0];
    CHECK(found.tokens == best.tokens);
    CHECK(std::abs(found.score - best.score) < 1e-4);
  }
}

TEST_CASE("greedy search takes the likeliest token, and a beam recovers from it") {
  Bigrams model;
  const auto best = [&](std::size_t beam) {
    return run_jobs(model, {{.source = {4}}},
                    {.beam_size = beam, .length_penalty = LengthPenalty::none})[0][0];
  };
  CHECK(best(1).tokens == Ids{4});
  CHECK(best(2).tokens == Ids{5});
  CHECK(std::abs(best(2).score - std::log(0.4 * 0.9)) < 1e-6);
}

TEST_CASE("a sentence's translation and length limit do not depend on its neighbours") {
  const auto model = random_model();
  Random random(4);
  std::vector<Ids> sources;
  for (const std::size_t length : {1U, 12U, 3U, 7U})
    sources.push_back(random_tokens(random, length));
  const SearchOptions options{.beam_size = GENERATE(1U, 4U)};
  const auto together = search(*model, sources, options);
  for (std::size_t sentence = 0; sentence < sources.size(); ++sentence) {
    CHECK(together[sentence].tokens == search(*model, {sources[sentence]}, options)[0].tokens);
    CHECK(together[sentence].tokens.size() <= (2 * sources[sentence].size()) + 5);
  }
}

TEST_CASE("the length limit follows the source, within max_length and above min_length") {
  CHECK(length_limit({}, 10) == 25);
  CHECK(length_limit({}, 1000) == 250);
  CHECK(length_limit({.min_length = 40}, 10) == 41);
  CHECK(length_limit({.max_length_ratio = 0}, 10) == 250);
}

TEST_CASE("n_best lists the best of all outputs in order, under the bans") {
  const auto model = six_token_model(GENERATE(1U, 2U));
  const Ids source{4, 5, 4};
  SearchOptions options{
      .beam_size = 200, .length_penalty = LengthPenalty::none, .max_length = 4, .n_best = 200};
  std::vector<Hypothesis> expected = all_outputs(*model, source, 4);
  SECTION("none") {}
  SECTION("of the unknown word, and of repeated pairs without token 5") {
    options.bans_unknown = true;
    options.blocked_ngram = 2;
    options.unblocked_tokens = {5};
    std::erase_if(expected, [](const Hypothesis& output) {
      return std::ranges::count(output.tokens, 0) > 0 ||
             !std::ranges::search(output.tokens, Ids{4, 4, 4}).empty();
    });
  }
  std::ranges::sort(expected, std::greater(), &Hypothesis::score);
  ModelDecoder decoder({{.model = model.get()}});
  const auto found = run_jobs(decoder, {{.source = source}}, options).at(0);
  REQUIRE(found.size() == expected.size());
  for (std::size_t rank = 0; rank < found.size(); ++rank)
    CHECK(found[rank].tokens == expected[rank].tokens);
}

TEST_CASE("a forced start leaves the outputs that have it, and extends the length limit") {
  const auto model = six_token_model(3);
  const Ids source{4, 5, 4};
  std::vector<Hypothesis> expected = all_outputs(*model, source, 4);
  std::erase_if(expected, [](const Hypothesis& output) {
    return output.tokens.size() < 2 || output.tokens[0] != 5 || output.tokens[1] != 0;
  });
  std::ranges::sort(expected, std::greater(), &Hypothesis::score);
  ModelDecoder decoder({{.model = model.get()}});
  const auto found = run_jobs(
      decoder,
      {{.source = source, .forced = {5, 0}},
       {.source = source, .forced = expected.back().tokens, .is_only_scored = true}},
      {.beam_size = 50, .length_penalty = LengthPenalty::none, .max_length = 2, .n_best = 50});
  REQUIRE(found[0].size() == expected.size());
  for (std::size_t rank = 0; rank < expected.size(); ++rank) {
    CHECK(found[0][rank].tokens == expected[rank].tokens);
    CHECK(std::abs(found[0][rank].score - expected[rank].score) < 1e-4);
  }
  const double end =
      expected.back().reached_limit
          ? full_pass(*model, source, expected.back().tokens)[kSpecials.end].item<double>()
          : 0;
  REQUIRE(found[1].size() == 1);
  CHECK(std::abs(found[1][0].log_probability - (expected.back().score + end)) < 1e-4);
}

TEST_CASE("an ensemble averages log-probabilities, or probabilities") {
  const auto one = random_model();
  const auto other = random_model(other_model_options()[0]);
  const bool of_probabilities = GENERATE(false, true);
  const Ids source{4, 9, 7};
  Ids tokens;
  double total = 0;
  while (tokens.size() < 4) {
    const at::Tensor first = full_pass(*one, source, tokens);
    const at::Tensor second = full_pass(*other, source, tokens);
    const at::Tensor mean =
        of_probabilities ? first.exp().add(second.exp()).div(2).log() : first.add(second).div(2);
    mean.narrow(0, 1, 3).fill_(-1e9);
    tokens.push_back(mean.argmax().item<TokenId>());
    total += mean.max().item<double>();
  }
  ModelDecoder decoder({{.model = one.get()}, {.model = other.get()}}, of_probabilities);
  const Hypothesis found =
      run_jobs(decoder, {{.source = source}},
               {.beam_size = 1, .min_length = 4, .max_length = 4, .max_length_ratio = 0})[0][0];
  CHECK(found.tokens == tokens);
  CHECK(std::abs(found.log_probability - total) < 1e-4);
}

// It attends to the first of two source tokens after the start and after token 4.
class AttendingBigrams final : public NextTokenModel {
 public:
  [[nodiscard]] bool takes_sentences_midway() const override { return true; }
  void add(const Sequences& /*source*/) override {}
  NextScores advance(const NextTokens& next) override {
    std::vector<float> weights;
    for (const TokenId token : next.tokens) {
      const float first = token == 5 ? 0.1F : 0.9F;
      weights.insert(weights.end(), {first, 1 - first, 0});
    }
    return {.values = Bigrams().advance(next).values,
            .attention = {at::tensor(weights).view({-1, 3})}};
  }
};

TEST_CASE("a coverage penalty ranks finished hypotheses by the attention that the source got") {
  AttendingBigrams model;
  const bool is_wu = GENERATE(true, false);
  const auto found =
      run_jobs(model, {{.source = {4, 4}}},
               {.beam_size = 3,
                .length_penalty = LengthPenalty::none,
                .n_best = 3,
                .coverage_penalty = is_wu ? CoveragePenalty::wu : CoveragePenalty::summary,
                .beta = 2})[0];
  const auto score_of = [&](const Ids& tokens) {
    return std::ranges::find(found, tokens, &Hypothesis::tokens)->score;
  };
  REQUIRE(found.size() == 3);
  // The totals are (1, 1) for 5, (1.8, 0.2) for 4, and (0.9, 0.1) for nothing.
  CHECK(std::abs(score_of({5}) - std::log(0.4 * 0.9)) < 1e-5);
  CHECK(std::abs(score_of({4}) - (std::log(0.5 * 0.4) + (is_wu ? 2 * std::log(0.2) : -1.6))) <
        1e-5);
  CHECK(std::abs(score_of({}) - (std::log(0.1) + (is_wu ? 2 * std::log(0.09) : 0))) < 1e-5);
  CHECK(found[1].tokens == (is_wu ? Ids{4} : Ids{}));
}

TEST_CASE("a repetition penalty lowers the logits of the tokens that a hypothesis has") {
  Bigrams model;
  const Hypothesis found = run_jobs(
      model, {{.source = {4}}}, {.beam_size = 1, .min_length = 2, .repetition_penalty = 2})[0][0];
  CHECK(found.tokens == Ids{4, 5});
  const double second = 0.3 / (0.4 + (0.3 * 0.3) + 0.3);
  const double end = 0.9 / (0.9 + (2 * 0.05 * 0.05));
  CHECK(std::abs(found.log_probability - std::log(0.5 * second * end)) < 1e-5);
}

TEST_CASE("samples have the model's distribution, tempered and cut, and follow their keys") {
  struct Case {
    SamplingOptions sampling;
    std::array<double, 3> weights;  // Of the end, 4 and 5 as the first token.
  };
  const auto [sampling, weights] =
      GENERATE(Case{{}, {0.1, 0.5, 0.4}}, Case{{.temperature = 0.5}, {0.01, 0.25, 0.16}},
               Case{{.top_k = 2}, {0, 0.5, 0.4}}, Case{{.top_p = 0.6}, {0, 0.5, 0.4}},
               Case{{.top_p = 0.55, .temperature = 0.5}, {0, 1, 0}},
               Case{{.top_k = 1, .top_p = 0.99}, {0, 1, 0}});
  constexpr std::size_t kSamples = 4000;
  std::vector<SearchJob> jobs;
  jobs.reserve(kSamples / 2);
  for (std::uint64_t key = 0; key < kSamples / 2; ++key)
    jobs.push_back({.source = {4}, .key = key});
  Bigrams model;
  const SearchOptions options{.beam_size = 2, .n_best = 2, .sampling = sampling};
  const auto found = run_jobs(model, jobs, options);
  std::array<double, 3> shares{};
  for (const auto& samples : found) {
    for (const Hypothesis& sample : samples)
      shares.at(sample.tokens.empty() ? 0 : static_cast<std::size_t>(sample.tokens[0] - 3)) +=
          1.0 / kSamples;
  }
  for (std::size_t token = 0; token < 3; ++token) {
    const double expected = weights.at(token) / (weights[0] + weights[1] + weights[2]);
    CHECK(std::abs(shares.at(token) - expected) <=
          (4 * std::sqrt(expected * (1 - expected) / kSamples)) + 1e-9);
  }
  for (std::size_t job = 0; job < 20; ++job)
    CHECK(run_jobs(model, {jobs[job]}, options)[0][0].tokens == found[job][0].tokens);
}

}  // namespace
}  // namespace onmt::test
