#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <set>

#include "onmt/train/loader/bucket.h"
#include "onmt/train/loader/loader.h"
#include "onmt/train/step/step.h"
#include "tests/support/checks.h"
#include "tests/support/models.h"
#include "tests/support/recipes.h"

namespace onmt::test {
namespace {

using Place = std::pair<std::uint32_t, std::uint64_t>;  // Corpus and line.
using Batch = std::vector<Place>;

PreparedData prepare(const std::string& corpora, std::string_view flags = "") {
  Recipe recipe = parse_yaml(
      Command::train, "save_data: d\nshard_size: 300\nshare_vocab: true\ndata:\n" + corpora, flags);
  return prepare_new_run(data_options(recipe));
}

std::string corpus(const std::string& name, int pairs, const std::string& weight = "1") {
  write_numbered_corpus(name, pairs);
  return "  " + name + ": {path_src: " + name + ".src, path_tgt: " + name +
         ".tgt, weight: " + weight + "}\n";
}

std::vector<Batch> take(Loader& loader, int count) {
  std::vector<Batch> batches(static_cast<std::size_t>(count));
  for (Batch& batch : batches) {
    const EncodedPairs pairs = loader.next();
    for (std::size_t pair = 0; pair < pairs.size(); ++pair)
      batch.emplace_back(pairs[pair].corpus, pairs[pair].line);
  }
  return batches;
}

TEST_CASE_METHOD(ScratchFolder, "each pass sees every pair once, in a new order") {
  const PreparedData data = prepare(corpus("a", 1200));
  Loader loader(data, {.batch = {.size = 100}, .bucket_size = GENERATE(400U, 100000U)}, 1);
  const auto first = take(loader, 12);
  const auto second = take(loader, 12);
  CHECK(first != second);
  for (const auto& pass : {first, second}) {
    std::set<Place> seen;
    for (const Batch& batch : pass) seen.insert(batch.begin(), batch.end());
    CHECK(seen.size() == 1200);
  }
}

TEST_CASE_METHOD(ScratchFolder, "a pair reaches the model as the ids of its line") {
  const PreparedData data = prepare(corpus("a", 600));
  const EncodedPairs pairs = Loader(data, {.batch = {.size = 5}, .workers = 2}, 1).next();
  const auto sources = split_lines(read_file("a.src"));
  const auto targets = split_lines(read_file("a.tgt"));
  const Vocabulary& vocabulary = data.tokenization.vocabularies.source;
  for (std::size_t pair = 0; pair < 5; ++pair) {
    CHECK(join_tokens(vocabulary.decode(pairs[pair].source)) == sources.at(pairs[pair].line - 1));
    CHECK(join_tokens(vocabulary.decode(pairs[pair].target)) == targets.at(pairs[pair].line - 1));
  }
}

TEST_CASE_METHOD(ScratchFolder, "a bucket draws on all parts of a corpus") {
  const PreparedData data = prepare(corpus("a", 20000));
  Loader loader(data, {.batch = {.size = 5000}, .bucket_size = 5000}, 1);
  std::set<std::uint64_t> quarters;
  const auto batches = take(loader, 1);
  for (const Place& place : batches[0]) quarters.insert((place.second - 1) / 5000);
  CHECK(quarters.size() == 4);
}

TEST_CASE_METHOD(ScratchFolder,
                 "weights are shares of the pairs drawn, whatever the corpora's sizes") {
  const PreparedData data =
      prepare(corpus("a", 1000, "0.5") + corpus("b", 40, "1.5") + corpus("c", 40, "0"));
  Loader loader(data, {.batch = {.size = 100}, .bucket_size = 400}, 1);
  std::vector<int> drawn(3, 0);
  for (const Batch& batch : take(loader, 40)) {
    for (const Place& place : batch) ++drawn[place.first];
  }
  CHECK(drawn == std::vector<int>{1000, 3000, 0});
}

TEST_CASE_METHOD(ScratchFolder,
                 "batches depend on the seed and position alone, not on workers or restarts") {
  const PreparedData data = prepare(corpus("a", 700) + corpus("b", 90, "0.3"));
  const auto options = [](std::size_t workers) {
    return LoaderOptions{
        .batch = {.size = 400, .unit = BatchUnit::tokens}, .bucket_size = 350, .workers = workers};
  };
  Loader unbroken(data, options(1), 5);
  const auto expected = take(unbroken, 45);
  DataPosition position;
  for (const Batch& batch : expected) {
    Loader restarted(data, options(3), 5, position);
    REQUIRE(take(restarted, 1)[0] == batch);
    position = restarted.position();
  }
  CHECK(position.pairs_drawn.at("a") > 700);
  Loader reseeded(data, options(1), 6);
  CHECK(take(reseeded, 45) != expected);
}

TEST_CASE_METHOD(ScratchFolder, "weight size draws in proportion, and counts as 1 beside numbers") {
  const PreparedData data =
      prepare(corpus("a", 900, "size") + corpus("b", 100, "size") + corpus("c", 500));
  Loader loader(data, {.batch = {.size = 100}, .bucket_size = 500}, 1);
  take(loader, 15);
  CHECK(loader.position().pairs_trained ==
        std::map<std::string, std::uint64_t>{{"a", 900}, {"b", 100}, {"c", 500}});
  CHECK(loader.position().epochs == 1);
}

TEST_CASE_METHOD(ScratchFolder,
                 "an epoch ends with its pass, even if bucket_size changes within it") {
  const PreparedData data = prepare(corpus("a", 1000));
  Loader before(data, {.batch = {.size = 50}, .bucket_size = 100}, 1);
  const auto taken = take(before, 7);
  std::multiset<Place> seen;
  // The last of them starts a bucket, which is started again.
  for (const Batch& batch : std::span(taken).first(6)) seen.insert(batch.begin(), batch.end());
  Loader after(data, {.batch = {.size = 50}, .bucket_size = GENERATE(30U, 450U)}, 1,
               before.position());
  while (after.has_batch_within(1)) {
    const Batch batch = take(after, 1)[0];
    seen.insert(batch.begin(), batch.end());
  }
  CHECK(seen.size() == 1000);
  CHECK(std::set(seen.begin(), seen.end()).size() == 1000);
}

// The ids of one pass's pairs, in the order of their batches.
std::vector<std::vector<TokenId>> ids_of_pass(Loader& loader, std::uint64_t pass) {
  std::vector<std::vector<TokenId>> all;
  while (loader.has_batch_within(pass)) {
    const EncodedPairs batch = loader.next();
    for (std::size_t pair = 0; pair < batch.size(); ++pair) {
      all.emplace_back(batch[pair].source.begin(), batch[pair].source.end());
      all.emplace_back(batch[pair].target.begin(), batch[pair].target.end());
    }
  }
  return all;
}

TEST_CASE_METHOD(ScratchFolder,
                 "stored ids give the same batches without the text, and are disposable") {
  const std::string corpora = corpus("a", 800);
  const auto batches = [](const PreparedData& data) {
    Loader loader(data, {.batch = {.size = 7}, .bucket_size = 300, .workers = 2}, 1);
    return ids_of_pass(loader, 1);
  };
  const std::string flags = "-transforms tokenize filtertoolong -src_seq_length ";
  const auto expected = batches(prepare(corpora, flags + "7"));
  REQUIRE(expected.size() < 1500);
  prepare(corpora, flags + "9 -pretokenize");
  const PreparedData data = prepare(corpora, flags + "7 -pretokenize");
  const auto written = std::filesystem::last_write_time("d.a.0.shard.ids");
  prepare(corpora, flags + "7 -pretokenize");
  CHECK((std::filesystem::last_write_time("d.a.0.shard.ids") == written));

  write_file("d.a.0.shard", "not read");
  write_file("d.a.1.shard.ids", "damaged");
  std::filesystem::remove("d.a.2.shard.ids");
  CHECK((batches(data) == expected));
}

TEST_CASE_METHOD(ScratchFolder, "random transforms differ by pass and seed, and not by workers") {
  const PreparedData data = prepare(corpus("a", 600),
                                    "-transforms tokenize tokendrop -src_subword_nbest -1 "
                                    "-src_subword_alpha 0.3 -pretokenize");
  CHECK(data.corpora[0].ids.empty());
  const auto two_passes = [&](std::size_t workers, std::uint64_t seed) {
    Loader loader(data, {.workers = workers}, seed);
    const auto first = ids_of_pass(loader, 1);
    const auto second = ids_of_pass(loader, 2);
    return std::pair(std::multiset(first.begin(), first.end()),
                     std::multiset(second.begin(), second.end()));
  };
  const auto passes = two_passes(1, 1);
  CHECK((passes.first != passes.second));
  CHECK((two_passes(3, 1) == passes));
  CHECK((two_passes(1, 2).first != passes.first));
}

TEST_CASE_METHOD(ScratchFolder, "data that the transforms empty is refused, never looped on") {
  const std::string corpora = corpus("a", 500) + corpus("valid", 9);
  prepare(corpora);
  const PreparedData data = prepare(corpora, "-transforms filtertoolong -src_seq_length 1");
  CHECK_THAT(error_of([&] { Loader(data, {.bucket_size = 100}, 1).next(); }),
             ContainsSubstring("no training pair; dropped 500 by filtertoolong"));
  CHECK_THAT(error_of([&] { ValidationSet(data.corpora[1], data.tokenization.vocabularies, {}); }),
             ContainsSubstring("no validation pair"));
}

TEST_CASE_METHOD(ScratchFolder,
                 "validation gives the same numbers for any batch size, and no gradients") {
  const PreparedData data = prepare(corpus("a", 70) + corpus("valid", 70));
  const auto model =
      random_model(small_model_options(), at::kFloat, data.tokenization.vocabularies.source.size());
  const auto validate = [&](BatchLimit batch) {
    PassTotals totals;
    MicroBatcher micro_batcher(small_pass_memory());
    ValidationSet(data.corpora[1], data.tokenization.vocabularies, batch)
        .for_each_batch([&](const EncodedPairs& pairs) {
          totals += score_batch(*model, pairs, {}, micro_batcher).totals();
          return true;
        });
    return totals;
  };
  const PassTotals whole = validate({.size = 1000});
  CHECK(whole.micro_batches == 1);
  CHECK(whole.loss.tokens == (70 * 2) + (10 * 21));  // A word and an end each, and 0 to 6 more.
  for (const BatchLimit batch :
       {BatchLimit{.size = 1}, {.size = 13}, {.size = 50, .unit = BatchUnit::tokens}}) {
    const PassTotals split = validate(batch);
    CHECK(split.micro_batches > 5);
    CHECK(split.loss.correct == whole.loss.correct);
    CHECK(std::abs(split.cross_entropy() - whole.cross_entropy()) < 1e-5);
  }
  CHECK_FALSE(flat_gradients(*model).any().item<bool>());
}

}  // namespace
}  // namespace onmt::test
