#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <optional>

#include "onmt/inference/engine/alignment.h"
#include "onmt/inference/engine/search_queue.h"
#include "onmt/model/transformer/key_value_cache.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/allocator.h"
#include "tests/support/searches.h"

namespace onmt::test {
namespace {

std::vector<ModelSpec> all_model_options() {
  std::vector<ModelSpec> all = other_model_options();
  all.push_back(small_model_options());
  all.push_back(small_model_options());
  all.back().norm.position = NormPosition::post;
  all.back().tie_output = true;
  return all;
}

TEST_CASE(
    "cached decoding equals a full pass, while hypotheses are reordered and sentences come and "
    "go") {
  const ModelSpec options = GENERATE(from_range(all_model_options()));
  const auto model = random_model(options);
  const auto packed = packed_copy(*model, at::kFloat);
  const std::string form = GENERATE("tuned", "packed", "plain");
  INFO(options.summary() << ", " << form);
  std::optional<ops::ReferenceOpsScope> plain;
  if (form == "plain") plain.emplace();
  ModelDecoder decoder({{.model = form == "packed" ? packed.get() : model.get()}});
  Random random(2);
  std::vector<Ids> sources;
  NextTokens rows;
  std::vector<Ids> prefixes;
  const auto add = [&](std::initializer_list<std::size_t> lengths) {
    Sequences added;
    for (const std::size_t length : lengths) {
      rows.sentences.push_back(static_cast<std::int32_t>(sources.size()));
      rows.tokens.push_back(kSpecials.start);
      rows.parents.push_back(kNoParent);
      prefixes.emplace_back();
      added.add(sources.emplace_back(random_tokens(random, length)));
    }
    decoder.add(added);
  };
  add({5, 1, 19});
  for (int step = 0; step < 14; ++step) {
    const at::Tensor cached = decoder.advance(rows).values.log_softmax(1);
    NextTokens next;
    std::vector<Ids> next_prefixes;
    for (std::size_t row = 0; row < prefixes.size(); ++row) {
      const std::int32_t sentence = rows.sentences[row];
      REQUIRE(relative_error(cached[static_cast<std::int64_t>(row)],
                             full_pass(*model, sources[static_cast<std::size_t>(sentence)],
                                       prefixes[row])) < 1e-5);
      if (sentence == 1 && step == 6) continue;
      // Each sentence grows to two hypotheses, and each then takes a random one of them as parent.
      const bool is_new = prefixes[row].empty();
      for (int child = 0; child < (is_new ? 2 : 1); ++child) {
        const std::size_t parent = is_new ? row : (row / 2 * 2) + random.below(2);
        next.tokens.push_back(random_tokens(random, 1)[0]);
        next.sentences.push_back(sentence);
        next.parents.push_back(static_cast<std::int32_t>(parent));
        next_prefixes.emplace_back(prefixes[parent]).push_back(next.tokens.back());
      }
    }
    rows = next;
    prefixes = next_prefixes;
    if (step == 8 && decoder.takes_sentences_midway()) add({3, 40});
  }
}

TEST_CASE("each model stays close to fp32 in the other precisions") {
  const auto model = random_model(GENERATE(from_range(all_model_options())));
  const auto [type, tolerance] = GENERATE(
      std::pair(at::kHalf, 0.002), std::pair(at::kBFloat16, 0.02), std::pair(at::kChar, 0.05));
  const auto packed = packed_copy(*model, type);
  const Ids source{4, 9, 7, 12};
  const double error =
      relative_error(full_pass(*packed, source, {5, 6}), full_pass(*model, source, {5, 6}));
  CHECK(error < tolerance);
  CHECK(error > 1e-6);

  const std::vector<AttentionView> views(model->spec().is_language_model() ? 0 : 1);
  ModelDecoder decoder({{.model = packed.get(), .views = views}});
  Sequences sources;
  sources.add(source);
  decoder.add(sources);
  NextScores scores;
  for (std::int32_t parent = kNoParent; const TokenId token : {kSpecials.start, 5, 6})
    scores = decoder.advance(
        {.tokens = {token}, .sentences = {0}, .parents = {std::exchange(parent, 0)}});
  CHECK(relative_error(scores.values[0].log_softmax(0), full_pass(*model, source, {5, 6})) <
        tolerance);
  if (!views.empty()) CHECK(std::abs(scores.attention.at(0).sum().item<float>() - 1) < 1e-5);
}

TEST_CASE("a queue gives each job what it gets alone, whatever the batch and the threads") {
  const auto model = packed_copy(
      *random_model(GENERATE(small_model_options(), other_model_options()[1])), at::kFloat);
  Random random(4);
  std::vector<SearchJob> jobs;
  const SearchOptions options{.beam_size = 3, .coverage_penalty = CoveragePenalty::wu, .beta = 0.2};
  while (jobs.size() < 33)
    jobs.push_back({.source = random_tokens(random, 1 + random.below(9)), .options = &options});
  const std::vector<Member> members{{.model = model.get(), .views = {{}}}};
  const MemoryBudget budget(std::nullopt);
  const std::size_t threads = GENERATE(1U, 2U);
  const BatchLimit batch =
      threads == 1 ? BatchLimit{.size = 8} : BatchLimit{.size = 30, .unit = BatchUnit::tokens};
  std::vector<std::vector<Hypothesis>> found(jobs.size());
  SearchQueue(kSpecials, batch, budget, threads)
      .run(members, jobs, /*result_bytes=*/0,
           [&](std::size_t job, const std::vector<Hypothesis>& hypotheses) {
             found[job].insert(found[job].end(), hypotheses.begin(), hypotheses.end());
           });
  limit_tensor_bytes(UINT64_MAX);
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    ModelDecoder decoder(members);
    const Hypothesis alone = run_jobs(decoder, {jobs[job]}, options)[0][0];
    REQUIRE(found[job].size() == 1);
    CHECK(found[job][0].tokens == alone.tokens);
    CHECK(std::abs(found[job][0].score - alone.score) < 1e-4);
  }
}

TEST_CASE("the cache does not grow with the number of sentences that have passed through it") {
  KeyValueCache cache(1, 4, at::kFloat, {});
  std::int64_t capacity = 0;
  for (std::int32_t sentence = 0; sentence < 200; ++sentence) {
    Sequences source;
    source.add(Ids(10, 4));
    cache.add_sources(source);
    cache.advance({.tokens = {2}, .sentences = {sentence}, .parents = {kNoParent}});
    for (int step = 0; step < 10; ++step)
      cache.advance({.tokens = {4, 5}, .sentences = {sentence, sentence}, .parents = {0, 0}});
    if (sentence == 1) capacity = cache.table(0).size(0);
  }
  CHECK(cache.table(0).size(0) == capacity);
}

TEST_CASE("unknown words are copied from where attention points, or looked up") {
  const AttentionMatrix attention{.columns = 2, .weights = {0.2F, 0.8F, 0.6F, 0.4F, 0.7F, 0.3F}};
  const Tokens source{"Oslo", "fjord"};
  CHECK(replace_unknown({"<unk>", "in", "<unk>"}, "<unk>", attention, source,
                        {{"fjord", {"der", "Fjord"}}}) == Tokens{"der", "Fjord", "in", "Oslo"});
  CHECK(align(attention) ==
        std::vector<std::pair<std::size_t, std::size_t>>{{0, 1}, {0, 2}, {1, 0}});
}

TEST_CASE("a loop is three repeats over at least eight tokens") {
  CHECK(has_loop(split_tokens("x a b c a b c a b c y")));
  CHECK(has_loop(split_tokens("a a a a a a a a")));
  CHECK_FALSE(has_loop(split_tokens("a a a a a a a b")));
  CHECK_FALSE(has_loop(split_tokens("a b c d e a b c d e f g h i j")));
}

}  // namespace
}  // namespace onmt::test
