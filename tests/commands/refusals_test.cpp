#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

using Case = std::pair<std::string, std::string>;

void check_refusal(const std::string& command, const std::string& message) {
  const Outcome outcome = run(command);
  INFO(command << '\n' << outcome.err);
  CHECK(outcome.status == 2);
  CHECK(outcome.out.empty());
  const auto lines = split_lines(outcome.err);
  REQUIRE(std::ranges::count_if(
              lines, [](const std::string& line) { return !line.starts_with('['); }) == 1);
  CHECK_THAT(lines.back(), Catch::Matchers::StartsWith("error: ") && ContainsSubstring(message));
}

TEST_CASE_METHOD(
    Workspace, "a wrong key, value, file or folder gets one message and exit 2, before any work") {
  const std::string command = GENERATE("onmt-preprocess", "onmt-train");
  // No user can write under a file, not even root.
  const auto [script, message] =
      GENERATE(Case{"echo 'drop_out: 0' >> recipe.yaml; $C",
                    "recipe.yaml:19: unknown key 'drop_out'; did you mean 'dropout'?"},
               Case{"echo 'dropout: half' >> recipe.yaml; $C", "dropout is 'half'"},
               Case{"$C -shard_sise 5", "did you mean 'shard_size'?"},
               Case{"rm valid.tgt; $C", "data.valid.path_tgt: cannot read valid.tgt: No such file"},
               Case{"$C -src_subword_model no.model", "src_subword_model: cannot read no.model"},
               Case{"$C -src_subword_model a.src", "a.src is not a SentencePiece model"},
               Case{"$C -save_data a.src/data", "save_data: cannot write in the folder a.src"},
               Case{"$C -src_vocab a.src/vocab", "src_vocab: cannot write in the folder a.src"},
               Case{"$C -log_file a.src/log", "log_file: cannot write"},
               Case{"echo more >> b.tgt; $C", "b.src has 100 lines but b.tgt has 101"},
               Case{": > valid.src; : > valid.tgt; $C", "corpus valid has no pairs"});
  check_refusal("C='" + command + " -config recipe.yaml'; " + script, message);
  for (const std::string& file : list_files("."))
    CHECK((!file.starts_with("run/") || file.ends_with(".lock")));
}

TEST_CASE_METHOD(Workspace, "an unwritable save_model is found before preprocessing") {
  check_refusal(std::string(kTrain) + " -save_model a.src/model",
                "save_model: cannot write in the folder a.src");
  CHECK_FALSE(std::filesystem::exists("run"));
}

TEST_CASE_METHOD(Workspace, "translate refuses wrong input without touching its output") {
  run_ok(kTrain);
  write_file("out", "earlier work\n");
  const std::string translate = "onmt-translate -output out ";
  check_refusal(translate, "-model is missing");
  check_refusal(translate + "-model run/other", "no run/other_step_N.safetensors");
  check_refusal(translate + "-model a.src", "a.src is damaged or not a checkpoint");
  check_refusal(translate + "-model run/model -src nowhere", "src: cannot read nowhere");
  check_refusal(translate + "-model run/model -beam_size 0", "beam_size is '0'");
  check_refusal(translate + "-model run/model -src_prefix '<x>'", "without the prefix transform");
  check_refusal(translate + "-model run/model -src out", "is also an input");
  check_refusal(translate + "-model run/model < out", "is also an input");
  check_refusal("onmt-translate -model run/model -output a.src/out", "output: cannot write");
  CHECK(read_file("out") == "earlier work\n");
}

TEST_CASE_METHOD(Workspace, "a run continues only with the same model, seed and data") {
  run_ok(kTrain);
  const std::string train = std::string(kTrain) + " -train_steps 20 ";
  check_refusal(train + "-heads 2 -norm_position post",
                "heads is 2, and 4 in the checkpoint; norm_position");
  check_refusal(train + "-transforms filtertoolong", "transforms is []");
  check_refusal(train + "-seed 2", "seed is 2, and 1 in the checkpoint");
  check_refusal(train + "-optim sgd -learning_rate 0.1", "optim is sgd");
  const std::string shard = read_file("run/data.b.0.shard");
  check_refusal("cp b.src b.old; cp b.tgt b.src; " + train, "corpus b has changed");
  CHECK(read_file("run/data.b.0.shard") == shard);
  run_ok("cp b.old b.src; " + train);
}

TEST_CASE_METHOD(ScratchFolder, "help and the version go to stdout") {
  const std::string command = GENERATE("onmt-preprocess", "onmt-train", "onmt-translate");
  CHECK_THAT(run_ok(command + " -h").out, ContainsSubstring("Usage: " + command));
  CHECK_THAT(run_ok(command + " --help-all").out, ContainsSubstring("--config"));
  CHECK(run_ok(command + " --version").out.starts_with(command + " 0."));
}

}  // namespace
}  // namespace onmt::test
