#include <fmt/format.h>

#include <catch2/generators/catch_generators.hpp>

#include "data/base/text.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

struct KeptCheckpoint {
  std::string folder;
  int step = 0;
};

KeptCheckpoint each_kept_checkpoint() {
  return GENERATE(KeptCheckpoint{".", 300}, KeptCheckpoint{"rnn", 1000},
                  KeptCheckpoint{"rotary", 300}, KeptCheckpoint{"lora", 5});
}

TEST_CASE_METHOD(KeptRun, "a checkpoint of format 1 translates what it was trained on") {
  const std::string folder = each_kept_checkpoint().folder;
  CAPTURE(folder);
  CHECK(run_ok(fmt::format("onmt-translate -model {}/model < train.src", folder)).out ==
        read_file("train.tgt"));
}

TEST_CASE_METHOD(KeptRun, "a run of format 1 continues, with or without its text") {
  const auto [folder, step] = each_kept_checkpoint();
  const bool has_text = GENERATE(true, false);
  CAPTURE(folder, has_text);
  const Json before = run_state(checkpoint(folder, step));
  if (!has_text) run_ok("rm train.src train.tgt");
  const Outcome outcome =
      run_ok(fmt::format("cd {}; {} -train_steps {}", folder, kTrain, step + 1));
  CHECK_THAT(outcome.err, ContainsSubstring(fmt::format("Continuing from model_step_{}", step)));
  if (!has_text) CHECK_THAT(outcome.err, !ContainsSubstring("WARNING"));
  CHECK(read_events(folder + "/model", "valid").back()["acc"] == 100);
  const Json after = run_state(checkpoint(folder, step + 1));
  CHECK(after["run_id"] == before["run_id"]);
  CHECK(after["corpus_digests"] == before["corpus_digests"]);
  // With another digest, the run would start its bucket again.
  CHECK(after["position"]["batching"] == before["position"]["batching"]);
}

TEST_CASE_METHOD(KeptRun, "a vocabulary and subword model of format 1 start a new run") {
  const Outcome outcome = run_ok(train("-save_model new/model -train_steps 1"));
  // The fixture validates on its training text, which earns the one warning.
  const std::string log = replace_all(outcome.err, "WARNING] 4 of 4 validation pairs occur", "");
  CHECK_THAT(log, ContainsSubstring("Using the subword model") &&
                      !ContainsSubstring("Wrote data.vocab") &&
                      !ContainsSubstring("Wrote data.subwords") && !ContainsSubstring("WARNING"));
  CHECK(metadata(checkpoint("new", 1), "vocabulary") ==
        metadata(checkpoint(".", 300), "vocabulary"));
}

// Made by: onmt-preprocess -train_src ../train.src -train_tgt ../train.tgt -valid_src ../train.src
// -valid_tgt ../train.tgt -save_data data -src_seq_length 3 -share_vocab -pretokenize
TEST_CASE_METHOD(KeptRun, "flag-style shards of format 1 train with the options they were given") {
  run_ok(
      "rm train.src train.tgt; cd flags; onmt-train -data data -save_model model -layers 1 "
      "-hidden_size 8 -word_vec_size 8 -share_embeddings -train_steps 1 -batch_size 64");
  // Two of the four sources have at most three words.
  CHECK(run_state(checkpoint("flags", 1))["position"]["pairs_trained"] == Json{{"train", 2}});
}

}  // namespace
}  // namespace onmt::test
