#include <ATen/ops/tensor.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <cmath>

#include "onmt/decode/model_decoder.h"
#include "onmt/ops/linear.h"
#include "tests/support/models.h"

namespace onmt::test {
namespace {

using Ids = std::vector<TokenId>;
constexpr SpecialIds kSpecials;

// The next token's log-probabilities from a full forward pass, with no cache.
at::Tensor full_pass(const Model& model, const Ids& source, const Ids& prefix) {
  Sequences sources;
  Sequences targets;
  sources.add(source);
  targets.add(prefix, kSpecials.start);
  return ops::linear(model.run({.source = sources, .target = targets}), model.output_layer())[-1]
      .log_softmax(0);
}

std::vector<Hypothesis> search(const Model& model, const std::vector<Ids>& sources,
                               const SearchOptions& options) {
  Sequences packed;
  std::vector<std::size_t> lengths;
  for (const Ids& source : sources) {
    packed.add(source);
    lengths.push_back(source.size());
  }
  ModelDecoder decoder(model, packed);
  return best_of(beam_search(decoder, lengths, kSpecials, options));
}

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
  at::Tensor advance(std::span<const Extension> rows) override {
    std::vector<float> table;
    for (const Extension& row : rows) {
      // Columns: <unk>, <blank>, <s>, </s>, 4, 5.
      if (row.token == kSpecials.start) table.insert(table.end(), {0, 0, 0, 0.1F, 0.5F, 0.4F});
      if (row.token == 4) table.insert(table.end(), {0, 0, 0, 0.4F, 0.3F, 0.3F});
      if (row.token == 5) table.insert(table.end(), {0, 0, 0, 0.9F, 0.05F, 0.05F});
    }
    return at::tensor(table).view({-1, 6}).log();
  }
};

TEST_CASE(
    "cached decoding equals a full forward pass, also when hypotheses are reordered and dropped") {
  ModelOptions options = small_model_options();
  options.pre_norm = GENERATE(true, false);
  const auto model = random_model(options);
  Random random(2);
  const std::vector<Ids> sources{random_tokens(random, 5), random_tokens(random, 1),
                                 random_tokens(random, 19)};
  Sequences packed;
  for (const Ids& source : sources) packed.add(source);
  ModelDecoder decoder(*model, packed);

  std::vector<Extension> rows;
  rows.reserve(3);
  for (std::size_t sentence = 0; sentence < 3; ++sentence)
    rows.push_back({.sentence = sentence, .token = kSpecials.start});
  std::vector<Ids> prefixes(3);
  for (int step = 0; step < 20; ++step) {
    const at::Tensor cached = decoder.advance(rows);
    std::vector<Extension> next_rows;
    std::vector<Ids> next_prefixes;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::size_t sentence = rows[row].sentence;
      REQUIRE(relative_error(cached[static_cast<std::int64_t>(row)],
                             full_pass(*model, sources[sentence], prefixes[row])) < 1e-5);
      if (sentence == 1 && step == 6) continue;
      // Each sentence grows to two hypotheses, and each then takes a random one of them as parent.
      for (int child = 0; child < (step == 0 ? 2 : 1); ++child) {
        const std::size_t parent = step == 0 ? row : (row / 2 * 2) + random.below(2);
        const TokenId token = random_tokens(random, 1)[0];
        next_rows.push_back(
            {.sentence = sentence, .parent = static_cast<std::int64_t>(parent), .token = token});
        next_prefixes.push_back(prefixes[parent]);
        next_prefixes.back().push_back(token);
      }
    }
    rows = next_rows;
    prefixes = next_prefixes;
  }
}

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
  const std::vector<std::size_t> lengths{1};
  const auto best = [&](std::size_t beam) {
    return best_of(beam_search(model, lengths, kSpecials,
                               {.beam_size = beam, .length_penalty = LengthPenalty::none}))[0];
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
  Sequences packed;
  packed.add(source);
  ModelDecoder decoder(*model, packed);
  const auto found = beam_search(decoder, std::vector{source.size()}, kSpecials, options).at(0);
  REQUIRE(found.size() == expected.size());
  for (std::size_t rank = 0; rank < found.size(); ++rank)
    CHECK(found[rank].tokens == expected[rank].tokens);
}

}  // namespace
}  // namespace onmt::test
