#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/inference/engine/engine.h"
#include "onmt/inference/jobs/translate_options.h"
#include "onmt/runtime/allocator.h"
#include "onmt/runtime/system_resources.h"
#include "tests/formats/released_model.h"
#include "tests/support/recipes.h"
#include "tests/support/searches.h"

namespace onmt::test {
namespace {

TEST_CASE("requests with different search options get in one call what each gets alone") {
  const auto model = packed_copy(
      *random_model(GENERATE(small_model_options(), other_model_options()[1])), at::kFloat);
  const std::vector<SearchOptions> searches{
      {.beam_size = 1},
      {.beam_size = 6, .length_penalty = LengthPenalty::wu, .alpha = 0.6, .n_best = 3},
      {.beam_size = 2, .min_length = 9, .bans_unknown = true, .blocked_ngram = 2},
      {.beam_size = 3, .min_length = 5, .repetition_penalty = 1.5},
      {.beam_size = 2, .min_length = 5, .repetition_penalty = 3},
      {.beam_size = 3, .coverage_penalty = CoveragePenalty::wu, .beta = 0.2},
      {.beam_size = 2, .n_best = 2, .sampling = SamplingOptions{.top_k = 5, .seed = 1}},
      {.beam_size = 1, .sampling = SamplingOptions{.temperature = 0.5, .seed = 2}},
      {.beam_size = 4, .max_length = 3},
      {.beam_size = 6, .n_best = 2, .mbr = MbrUtility::chrf},
      {.beam_size = 8, .sampling = SamplingOptions{.seed = 3}, .mbr = MbrUtility::chrf}};
  const Vocabularies vocabularies{numbered_vocabulary("w"), numbered_vocabulary("w")};
  Random random(4);
  std::vector<Request> requests;
  while (requests.size() < 4 * searches.size()) {
    const Ids source = random_tokens(random, 1 + random.below(4));
    requests.push_back({.number = requests.size(),
                        .text = join_tokens(vocabularies.source.decode(source)),
                        .search = &searches[requests.size() % searches.size()]});
  }
  requests[1].text.clear();

  const MemoryBudget budget(std::nullopt);
  Engine engine({model.get()}, vocabularies, {},
                {.batch = {.size = 12}, .threads = GENERATE(1U, 2U)}, budget);
  const std::vector<Response> together = engine.translate(requests);
  std::vector<Response> alone;
  alone.reserve(requests.size());
  for (const Request& request : requests) alone.push_back(engine.translate({&request, 1}).at(0));
  limit_tensor_bytes(UINT64_MAX);

  for (std::size_t index = 0; index < requests.size(); ++index) {
    INFO(index);
    const SearchOptions& own = *requests[index].search;
    REQUIRE(together.at(index).translations.size() == own.n_best);
    for (std::size_t rank = 0; rank < own.n_best; ++rank) {
      const Translation& found = together[index].translations[rank];
      CHECK(found.tokens == alone[index].translations.at(rank).tokens);
      CHECK(std::abs(found.score - alone[index].translations.at(rank).score) < 1e-4);
      CHECK(found.tokens.size() >= own.min_length);
      CHECK(found.tokens.size() <= own.max_length);
      if (own.beta == 0) CHECK(found.coverage_cost == 0);
    }
  }
}

TEST_CASE("a line whose texts are too large for MBR to compare fails alone, within the budget") {
  const auto model = packed_copy(*random_model(small_model_options()), at::kFloat);
  // Sixty-four texts of eight such words have n-grams of some 700 MB.
  const Vocabularies vocabularies{numbered_vocabulary("w"),
                                  numbered_vocabulary(std::string(100'000, 'w'))};
  const SearchOptions plain{.beam_size = 64, .min_length = 8, .max_length = 9};
  SearchOptions choosing = plain;
  choosing.mbr = MbrUtility::chrf;
  const std::vector<Request> requests{{.text = "w5", .search = &choosing},
                                      {.text = "w5", .search = &plain}};
  const MemoryBudget budget(resident_bytes() + (256U << 20U));
  Engine engine({model.get()}, vocabularies, {}, {.batch = {.size = 2}}, budget);
  const std::vector<Response> responses = engine.translate(requests);
  limit_tensor_bytes(UINT64_MAX);
  CHECK(responses.at(0).fate == LineFate::out_of_memory);
  CHECK(responses.at(1).translations.size() == 1);
}

TEST_CASE("an engine refuses a search that needs attention which its model lacks") {
  const auto model =
      random_model({.hidden_size = 8, .rnn = RnnSpec{.attention = GlobalAttention::none}});
  const Vocabularies vocabularies{numbered_vocabulary("w"), numbered_vocabulary("w")};
  const MemoryBudget budget(std::nullopt);
  const Engine engine({model.get()}, vocabularies, {}, {}, budget);
  limit_tensor_bytes(UINT64_MAX);
  CHECK_THAT(error_of([&] { engine.check({.coverage_penalty = CoveragePenalty::wu}); }),
             ContainsSubstring("global_attention is none"));
}

// The expected values are those in the .job files of the first release.
TEST_CASE("a job is described by the same options as in the first release, so that it resumes") {
  using Described = std::map<std::string, Tokens>;
  const auto described = [](const std::string& flags) {
    return translate_options(parse_flags(Command::translate, "-model m " + flags)).deciding;
  };
  CHECK(described("-threads 1 -batch_size 3 -verbose -beam_size 5 -alpha 1.0 -beta 0 -n_best 1 "
                  "-max_length_ratio 2 -repetition_penalty 1 -random_sampling_temp 1.0")
            .empty());
  CHECK(described("-alpha 1 -max_length_ratio 2.0 -precision int8 -with_score") ==
        Described{{"alpha", {"1"}},
                  {"max_length_ratio", {"2.0"}},
                  {"precision", {"int8"}},
                  {"with_score", {"true"}}});
}

}  // namespace
}  // namespace onmt::test
