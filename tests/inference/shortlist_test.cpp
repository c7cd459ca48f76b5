#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onmt/formats/checkpoint/quantization.h"
#include "onmt/model/output_shortlist.h"
#include "tests/ops/twins.h"
#include "tests/support/checks.h"
#include "tests/support/searches.h"

namespace onmt::test {
namespace {

// Several slices of common tokens and of a sentence's own, none of whole vectors.
constexpr TokenId kListedVocabulary = 1500;

std::shared_ptr<const Shortlist> random_shortlist() {
  Random random(2);
  Ids common = random_tokens(random, 301, kListedVocabulary);
  common.push_back(kSpecials.end);
  std::vector<Ids> candidates;
  candidates.reserve(kListedVocabulary);
  for (TokenId source = 0; source < kListedVocabulary; ++source)
    candidates.push_back(random_tokens(random, source == 4 ? 0 : 70, kListedVocabulary));
  return std::make_shared<const Shortlist>(common, candidates);
}

WeightSource values_of(const Model& model) {
  return [&model](const ops::Parameter& own, const at::Tensor& values) {
    values.copy_(
        std::ranges::find(model.parameters().all(), own.name, &ops::Parameter::name)->value);
  };
}

// Two copies of one packed model, of which one has a shortlist.
struct ListedTwins {
  ListedTwins(const ModelSpec& spec, at::ScalarType type) {
    const auto original = random_model(spec, at::kFloat, kListedVocabulary);
    for (auto* copy : {&plain, &listed}) {
      *copy = make_model(spec, {kListedVocabulary, kListedVocabulary}, at::kFloat);
      (*copy)->parameters().expect_shortlist();
      (*copy)->parameters().fill(values_of(*original), type);
    }
    listed->set_shortlist(std::make_shared<OutputShortlist>(shortlist, listed->output_layer()));
  }

  std::shared_ptr<const Shortlist> shortlist = random_shortlist();
  std::unique_ptr<Model> plain, listed;
};

// The plain twin of a shortlist: all scores, less those that a sentence does not allow.
class MaskedModel final : public NextTokenModel {
 public:
  explicit MaskedModel(const ListedTwins& twins)
      : decoder_({{.model = twins.plain.get()}}), shortlist_(*twins.shortlist) {}

  [[nodiscard]] bool takes_sentences_midway() const override { return false; }
  void add(const Sequences& source) override { decoder_.add(source); }
  void expect(const SearchJob& job) override {
    const at::Tensor mask = masks_.emplace_back(at::empty({kListedVocabulary}));
    mask.fill_(job.is_only_scored ? 0 : ops::kImpossible);
    const auto allow = [&](std::span<const TokenId> tokens) {
      for (const TokenId token : tokens) mask.data_ptr<float>()[token] = 0;
    };
    allow(shortlist_.common());
    allow(job.forced);
    for (const TokenId token : job.source) allow(shortlist_.candidates_of(token));
    for (const Constraint& constraint : job.constraints) allow(constraint.forms[0]);
  }
  NextScores advance(const NextTokens& next) override {
    NextScores scores = decoder_.advance(next);
    for (std::int64_t row = 0; const std::int32_t sentence : next.sentences)
      scores.values[row++].add_(masks_[static_cast<std::size_t>(sentence)]);
    return scores;
  }

 private:
  ModelDecoder decoder_;
  const Shortlist& shortlist_;
  std::vector<at::Tensor> masks_;
};

std::vector<SearchJob> listed_jobs() {
  Random random(3);
  std::vector<SearchJob> jobs{{.source = {4}}, {.source = {9}, .forced = {1499, 1498, 1497}}};
  for (const std::size_t length : {2U, 14U, 5U})
    jobs.push_back({.source = random_tokens(random, length, kListedVocabulary)});
  return jobs;
}

void check_against_masked(const ListedTwins& twins, const std::vector<SearchJob>& jobs,
                          const SearchOptions& options) {
  MaskedModel masked(twins);
  ModelDecoder decoder({{.model = twins.listed.get()}});
  const auto expected = run_jobs(masked, jobs, options);
  const auto found = run_jobs(decoder, jobs, options);
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    CAPTURE(job);
    CHECK(found[job].at(0).tokens == expected[job].at(0).tokens);
    CHECK(std::abs(found[job][0].score - expected[job][0].score) < 1e-4);
  }
}

TEST_CASE("search with a shortlist is search with all other tokens ruled out") {
  const at::ScalarType type = GENERATE(at::kFloat, at::kChar, ops::cpu::kInt4);
  ModelSpec spec = small_model_options();
  spec.hidden_size = 75;
  spec.output_bias = spec.tie_output = type != at::kChar;
  for_each_instruction_set([&] {
    const ListedTwins twins(spec, type);
    for (const std::size_t beam : {1U, 4U})
      check_against_masked(twins, listed_jobs(), {.beam_size = beam, .max_length = 7});
  });
}

TEST_CASE("a shortlist also holds in sampling and with constraints, but not in scoring") {
  const ListedTwins twins(GENERATE(small_model_options(), other_model_options()[0]), at::kFloat);
  std::vector<SearchJob> jobs = listed_jobs();
  check_against_masked(twins, jobs, {.max_length = 7, .sampling = SamplingOptions{}});
  jobs.push_back({.source = {4}, .forced = {1496, 5}, .is_only_scored = true});
  check_against_masked(twins, jobs, {.max_length = 7});
  jobs.push_back({.source = {4}, .constraints = {{.forms = {{1495, 1494}}}}});
  check_against_masked(twins, jobs, {.max_length = 7});
}

TEST_CASE("with a shortlist, a sentence gets alone what it gets in a batch") {
  const ListedTwins twins(small_model_options(), at::kChar);
  const SearchOptions options{.beam_size = 3, .max_length = 9};
  std::vector<Ids> sources;
  for (const SearchJob& job : listed_jobs()) sources.push_back(job.source);
  const auto together = search(*twins.listed, sources, options);
  const auto unlisted = search(*twins.plain, sources, options);
  for (std::size_t at = 0; at < sources.size(); ++at) {
    const Hypothesis alone = search(*twins.listed, {sources[at]}, options)[0];
    CHECK(alone.tokens == together[at].tokens);
    CHECK(alone.score == together[at].score);
    CHECK(alone.score != unlisted[at].score);
  }
}

TEST_CASE("weights that are stored in int8 are packed as they are, with the same results") {
  const auto original = random_model();
  const auto direct = make_model(original->spec(), {kVocabularySize, kVocabularySize}, at::kFloat);
  std::size_t widened = 0;
  direct->parameters().fill(
      [&](const ops::Parameter& parameter, const at::Tensor& values) {
        widened += parameter.role == ParameterRole::weight ? 1 : 0;
        values_of (*original)(parameter, values);
      },
      at::kChar,
      [&](const ops::Parameter& parameter) {
        const at::Tensor values = at::empty(parameter.value.sizes());
        values_of (*original)(parameter, values);
        return std::optional(scale_rows(values));
      });
  CHECK(widened == 0);
  const Ids source{5, 9, 7};
  CHECK(relative_error(full_pass(*direct, source, {6}),
                       full_pass(*packed_copy(*original, at::kChar), source, {6})) < 1e-4);
}

TEST_CASE("training for int8 multiplies by what a release would store, and keeps the weights") {
  const auto plain = random_model();
  const auto model =
      random_model(small_model_options(), at::kFloat, kVocabularySize, 1, {.int8_share = 0.5});
  model->parameters().round_compute_weights();
  for (auto before = plain->parameters().all().begin();
       const ops::Parameter& parameter : model->parameters().all()) {
    CAPTURE(parameter.name);
    CHECK(parameter.value.equal(before++->value));
    if (parameter.value.dim() != 2 || parameter.role == ParameterRole::embedding) continue;
    const ScaledRows stored = scale_rows(parameter.value);
    CHECK(relative_error(parameter.compute_weight, stored.values.div(stored.scales.unsqueeze(1))) <
          1e-6);
  }
}

}  // namespace
}  // namespace onmt::test
