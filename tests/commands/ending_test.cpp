// What a run says and leaves at its end, and the files that must change together.

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "data/base/paths.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

TEST_CASE_METHOD(Workspace, "a run without one update fails, and leaves no model") {
  // The weights overflow, so no loss is finite.
  const Outcome outcome =
      run(train("-train_steps 1 -param_init_method uniform -param_init 2e9 -model_dtype fp32 "
                "-norm_position post -add_qkvbias"));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("none of the 1 steps made an update") &&
                              !ContainsSubstring("Best model"));
  CHECK_FALSE(path_exists(checkpoint("run", 1)));
}

TEST_CASE_METHOD(Workspace,
                 "the log says when fine-tuning made the model worse, also after a resume") {
  run_ok(train("-train_steps 60 -save_model base/model"));
  const std::string tune =
      train("-train_from base/model -reset_optim all -optim adam -decay_method none ");
  run_ok(tune + "-learning_rate 0.5 -train_steps 2");
  CHECK_THAT(run_ok(tune + "-learning_rate 0.5 -train_steps 4").err,
             ContainsSubstring("No checkpoint beat the starting model"));
  CHECK_THAT(run_ok(tune + "-learning_rate 0.001 -train_steps 30 -save_model good/model").err,
             !ContainsSubstring("No checkpoint beat"));
}

TEST_CASE_METHOD(Workspace, "average takes a run's last or best checkpoints, and names them") {
  run_ok(
      train("-train_steps 8 -valid_steps 2 -save_checkpoint_steps 1 -keep_checkpoint -1 "
            "-decay_method none -learning_rate 0.2"));
  const auto average = [](const std::string& flags) {
    const Outcome outcome = run_ok("onmt-model average -output mean " + flags);
    return std::pair(tensor_bytes("mean"), outcome.err);
  };
  const auto [last, log] = average("-models run/model -last 2");
  CHECK((last ==
         average(fmt::format("-models {} {}", checkpoint("run", 7), checkpoint("run", 8))).first));
  CHECK_THAT(log, ContainsSubstring(checkpoint("run", 7) + ", " + checkpoint("run", 8)));
  auto validations = read_events("run/model", "valid");
  std::ranges::sort(validations, {}, [](const Json& event) { return event["xent"].get<double>(); });
  const std::string best = average("-models run/model -best 2").second;
  for (std::size_t rank = 0; rank < validations.size(); ++rank)
    CHECK((best.find(checkpoint("run", validations[rank]["step"])) != std::string::npos) ==
          (rank < 2));
  CHECK_THAT(run("onmt-model average -output mean -models run/model -best 5").err,
             ContainsSubstring("has 4 validated checkpoints"));
}

TEST_CASE_METHOD(Workspace, "models whose subwords are restricted differently do not combine") {
  write_file("allowed", "a 5\n");
  run_ok(train("-train_steps 1"));
  run_ok(train(
      "-train_steps 1 -save_model other/model -src_subword_vocab allowed -src_vocab_threshold 1"));
  for (const char* command :
       {"onmt-model average -output mean -models", "onmt-translate -src test.src -model"})
    CHECK_THAT(run(command + std::string(" run/model other/model")).err,
               ContainsSubstring("the src subword_vocab differs"));
}

TEST_CASE_METHOD(Workspace, "a live run goes on with its shards when others replace them") {
  const std::string flags = "-train_steps 60 -bucket_size 100 -threads 1 ";
  run_ok(train(flags + "-save_model whole/model"));
  Process first(train(flags));
  REQUIRE(first.await("Start training"));
  first.send(SIGSTOP);
  run_ok("tac a.src > x && mv x a.src && onmt-preprocess -config recipe.yaml -shard_size 500");
  first.send(SIGCONT);
  CHECK(first.finish().status == 0);
  CHECK((tensor_bytes(checkpoint("run", 60)) == tensor_bytes(checkpoint("whole", 60))));
}

TEST_CASE_METHOD(Workspace,
                 "a new subword model never stands beside the old vocabulary unnoticed") {
  const std::string preprocess = "onmt-preprocess -config recipe.yaml ";
  CHECK_THAT(run_ok(preprocess).err, !ContainsSubstring("made for another"));
  const std::string old_vocabulary = read_file("run/data.vocab.src");
  // The filter leaves no pair to count, so this fails after it has learned the model.
  CHECK(run(preprocess + "-overwrite -learn_subwords_size 320 -src_seq_length 1").status != 0);
  CHECK_FALSE(path_exists("run/data.vocab.src"));
  write_file("run/data.vocab.src", old_vocabulary);
  CHECK_THAT(run_ok(preprocess).err, ContainsSubstring("made for another"));
}

TEST_CASE_METHOD(Workspace,
                 "tokenize keeps specials and placeholders whole, and learns from long lines") {
  run_ok("sed -i '1s/.*/a<sep>b \uFF5Fph,\"1\uFF60 c/' a.src");
  CHECK_THAT(run_ok("onmt-preprocess -config recipe.yaml -dump_samples -default_specials '<unk>' "
                    "'<blank>' '<s>' '</s>' '<sep>'")
                 .out,
             ContainsSubstring("a <sep> b") && ContainsSubstring(" \uFF5Fph,\"1\uFF60 "));
  run_ok("for side in src tgt; do paste -s -d ' ' train.$side | head -c 60000 > long.$side; done");
  write_file("long.yaml",
             "data: {c: {path_src: long.src, path_tgt: long.tgt}}\ntransforms: [tokenize]\n");
  run_ok("onmt-preprocess -config long.yaml");
}

}  // namespace
}  // namespace onmt::test
