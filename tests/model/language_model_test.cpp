#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "onmt/inference/search/model_decoder.h"
#include "onmt/model/transformer/joined_sequences.h"
#include "onmt/train/step/step.h"
#include "tests/support/models.h"
#include "tests/support/searches.h"
#include "tests/support/tensors.h"

namespace onmt::test {
namespace {

// Prompts that start with the same five tokens. The first is no longer than those.
std::vector<Ids> prompts_of_one_template(std::size_t longest) {
  Random random(3);
  const Ids start = random_tokens(random, 5);
  std::vector<Ids> prompts;
  for (const std::size_t own : {std::size_t{0}, longest, std::size_t{1}, std::size_t{7}}) {
    std::ranges::copy(random_tokens(random, own), std::back_inserter(prompts.emplace_back(start)));
  }
  return prompts;
}

TEST_CASE("prompts share their start's rows, and each keeps its last token") {
  Pass pass;
  for (const Ids& prompt : {Ids{4, 5, 6}, Ids{4, 5, 6, 7}}) pass.source.add(prompt);
  pass.target.add(Ids{8}, kSpecials.start);
  pass.target.add(Ids{9, 10}, kSpecials.start);
  const JoinedSequences joined(pass, /*may_share=*/true, /*row_multiple=*/1, at::kCPU);
  CHECK(joined.rows.ids == Ids{4, 5, 6, 8, 6, 7, 9, 10});
  CHECK(joined.rows.positions == Ids{0, 1, 2, 3, 2, 3, 4, 5});
  CHECK(joined.predicting == Ids{2, 3, 5, 6, 7});
  CHECK(JoinedSequences(pass, /*may_share=*/false, 1, at::kCPU).rows.ids.size() == 10);
}

TEST_CASE("a shared start gives the gradients of the pairs one by one") {
  using enum LayerMatrix;
  const TuningOptions tuning =
      GENERATE(TuningOptions{}, TuningOptions{.lora = LoraOptions{.matrices = {keys, inner}}},
               TuningOptions{.train_only = {"decoder.layers.1"}});
  const PassKind kind = GENERATE(PassKind::training, PassKind::recomputing);
  Random random(1);
  EncodedPairs pairs;
  for (const Ids& prompt : prompts_of_one_template(60))
    pairs.add({.source = prompt, .target = random_tokens(random, 1 + random.below(9))});
  const auto gradients = [&](std::size_t together) {
    const auto model =
        random_model(language_model_options(), at::kFloat, kVocabularySize, 1, tuning);
    for (const ops::Parameter& parameter : model->parameters().all()) {
      if (parameter.role == ParameterRole::adapter_up) parameter.value.fill_(0.1);
    }
    for (std::size_t first = 0; first < pairs.size(); first += together) {
      run_micro_batch(*model,
                      {.batch = &pairs, .begin = first, .end = first + together, .kind = kind},
                      kSpecials, MicroBatchTraining{});
    }
    return flat_gradients(*model);
  };
  CHECK(relative_error(gradients(pairs.size()), gradients(1)) < 1e-5);
}

TEST_CASE("prompts that share rows of the cache get the scores of a full pass") {
  const auto model = random_model(language_model_options());
  ModelDecoder decoder({{.model = model.get()}});
  std::int32_t sentence = 0;
  // The longest is read in several pieces. Later prompts share the rows of some that have ended.
  for (const std::size_t longest : {600U, 3U, 3U}) {
    const std::vector<Ids> prompts = prompts_of_one_template(longest);
    Sequences added;
    NextTokens next;
    for (const Ids& prompt : prompts) {
      added.add(prompt);
      next.tokens.push_back(kSpecials.start);
      next.sentences.push_back(sentence++);
      next.parents.push_back(kNoParent);
    }
    decoder.add(added);
    const at::Tensor scores = decoder.advance(next).values.log_softmax(1);
    for (std::int64_t row = 0; const Ids& prompt : prompts)
      CHECK(relative_error(scores[row++], full_pass(*model, prompt, {})) < 1e-5);
  }
}

}  // namespace
}  // namespace onmt::test
