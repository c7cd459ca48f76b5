#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <regex>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

using Names = std::vector<std::string>;

Names keys_of(const Json& object) {
  Names keys;
  for (const auto& [key, value] : object.items()) keys.push_back(key);
  return keys;
}

TEST_CASE_METHOD(Workspace, "training reports in OpenNMT's log lines and in the metrics file") {
  const Outcome outcome = run_ok(train("-valid_steps 4 -accum_count 2 -log_file run/log"));
  CHECK(outcome.out.empty());
  CHECK(read_file("run/log") == outcome.err);
  CHECK(std::regex_search(
      outcome.err,
      std::regex(
          R"(\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} INFO\] Step  5/   10; acc: [\d.]+; ppl: +[\d.]+; )"
          R"(xent: [\d.]+; lr: 0\.00075; sents: +\d+; bsz: +\d+/ *\d+/\d+; \d+/\d+ tok/s; +\d+ sec; )"
          R"(epoch: 0\.\d\d; left: \d+s;\n)")));
  CHECK_THAT(outcome.err,
             ContainsSubstring("Validation perplexity: ") && !ContainsSubstring("\x1b"));

  const auto reports = read_events("run/model", "train");
  REQUIRE(reports.size() == 2);
  CHECK(reports[1]["pieces"] == 10);
  CHECK(keys_of(reports[1]) == Names{"acc", "data_wait_s", "elapsed_s", "event", "grad_norm",
                                     "loss_scale", "lr", "peak_memory_bytes", "pieces", "ppl",
                                     "retries", "skipped_pairs", "skipped_steps", "src_tokens",
                                     "step", "tgt_tokens", "tgt_tokens_per_s", "xent"});
  const auto validations = read_events("run/model", "valid");
  REQUIRE(validations.size() == 3);
  CHECK(validations[2]["step"] == 10);
  CHECK(keys_of(validations[2]) == Names{"acc", "corpus", "event", "pieces", "ppl", "skipped_pairs",
                                         "step", "tgt_tokens", "xent"});
  CHECK(read_events("run/model", "end").at(0)["reason"] == "train_steps");
}

TEST_CASE_METHOD(Workspace,
                 "the same seed and threads give the same weights, and another seed does not") {
  const std::string flags =
      "-threads 2 -attention_dropout 0.1 -model_dtype " + std::string(GENERATE("fp32", "bf16"));
  run_ok(train(flags));
  run_ok(train(flags + " -save_model again/model -save_data again/data -num_workers 0"));
  run_ok(train(flags + " -save_model other/model -seed 2"));
  CHECK((tensor_bytes(checkpoint("run", 10)) == tensor_bytes(checkpoint("again", 10))));
  CHECK((tensor_bytes(checkpoint("run", 10)) != tensor_bytes(checkpoint("other", 10))));
}

TEST_CASE_METHOD(Workspace, "a run takes only the threads that OpenMP grants, and says so") {
  const std::string limit = GENERATE("OMP_THREAD_LIMIT=1", "OMP_MAX_ACTIVE_LEVELS=0");
  run_ok(train("-threads 1"));
  CHECK_THAT(run_ok(limit + " " + train("-threads 2 -save_model limited/model")).err,
             ContainsSubstring("allows 1 of the 2 threads"));
  CHECK((tensor_bytes(checkpoint("limited", 10)) == tensor_bytes(checkpoint("run", 10))));
}

TEST_CASE_METHOD(Workspace, "the curves of a running job mark its first validation as the best") {
  Process process(train("-train_steps 100000 -valid_steps 50"));
  REQUIRE(process.await("Step 55/"));
  process.send(SIGKILL);
  process.finish();
  CHECK_THAT(read_file("run/model.curves.svg"), ContainsSubstring(">best: step "));
}

TEST_CASE_METHOD(Workspace, "save_checkpoint_time saves by the clock") {
  run_ok(train("-train_steps 3 -save_checkpoint_time 0.000001s"));
  run_ok(train("-train_steps 3 -save_checkpoint_time 1h -save_model slow/model"));
  CHECK(std::filesystem::exists(checkpoint("run", 1)));
  CHECK_FALSE(std::filesystem::exists(checkpoint("slow", 1)));
}

TEST_CASE_METHOD(Workspace,
                 "settings that are almost surely mistaken get a warning with the remedy") {
  CHECK_THAT(
      run_ok(
          train(
              "-batch_size 64 -position_encoding false -optim sgd -learning_rate 1 -train_steps 1"))
          .err,
      ContainsSubstring("4096 is usual") && ContainsSubstring("set position_encoding") &&
          ContainsSubstring("or optim: adam"));
}

TEST_CASE_METHOD(Workspace, "max_time saves, validates and exits with 0") {
  run_ok(train("-train_steps 0 -max_time 0.5s"));
  const Json end = read_events("run/model", "end").at(0);
  CHECK(end["reason"] == "max_time");
  CHECK(read_events("run/model", "valid").back()["step"] == end["step"]);
  CHECK(std::filesystem::exists(checkpoint("run", end["step"])));
}

TEST_CASE_METHOD(Workspace, "pruning keeps the best checkpoint and the newest") {
  run_ok(train("-valid_steps 5 -save_checkpoint_steps 5"));
  // A rate this high only makes the model worse.
  run_ok(
      train("-valid_steps 5 -save_checkpoint_steps 5 -keep_checkpoint 1 -train_steps 20 "
            "-learning_rate 50"));
  CHECK(read_file("run/model.best") == "model_step_10.safetensors\n");
  Names kept = list_files("run");
  std::erase_if(kept, [](const std::string& name) { return !name.ends_with(".safetensors"); });
  CHECK(kept == Names{"model_step_10.safetensors", "model_step_20.safetensors"});
}

TEST_CASE_METHOD(Workspace, "a diverging run stops with exit 1 and its checkpoints intact") {
  run_ok(train("-optim sgd -learning_rate 0.1"));
  const Outcome outcome =
      run(train("-optim sgd -learning_rate 2e9 -max_grad_norm 0 -train_steps 400"));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("training has diverged"));
  CHECK_THAT(read_file("run/model.metrics.jsonl"), !ContainsSubstring("null"));
  CHECK_THAT(run_ok(train("-optim sgd -learning_rate 0.1 -train_steps 11")).err,
             ContainsSubstring(checkpoint("run", 10)));
}

TEST_CASE_METHOD(Workspace, "weights that were saved as they diverged are not continued from") {
  const std::string command = train("-save_checkpoint_steps 1 -keep_checkpoint 1 ");
  run_ok(command);
  // After two updates at this rate every pass overflows. The run ends there, soon, or much later.
  const int last = GENERATE(12, 14, 40);
  const Outcome outcome =
      run(command + "-learning_rate 2e9 -warmup_steps 1 -train_steps " + std::to_string(last));
  CHECK(outcome.status == 1);
  CHECK(read_events("run/model", "end").back()["reason"] == "error");
  CHECK(std::filesystem::exists(checkpoint("run", 12) + ".diverged"));
  CHECK(read_file("run/model.best") == "model_step_10.safetensors\n");
  CHECK_THAT(run_ok(command + "-train_steps 11").err,
             ContainsSubstring("Continuing from " + checkpoint("run", 11)));
}

TEST_CASE_METHOD(
    Workspace, "a save that the system refuses gives its reason and leaves the earlier one whole") {
  run_ok(train(""));
  const auto files = list_files("run");
  const Outcome at_start = run("ulimit -f 100; " + train("-train_steps 12"));
  CHECK(at_start.status == 2);
  CHECK_THAT(at_start.err,
             ContainsSubstring("cannot take a checkpoint") && ContainsSubstring("File too large"));

  Process process(train("-train_steps 0 -valid_steps 1000000 -save_checkpoint_steps 0"));
  REQUIRE(process.await("Start training"));
  process.limit_file_size(50000);
  REQUIRE(process.await("Step 1"));
  process.send(SIGTERM);
  const Outcome later = process.finish();
  CHECK(later.status == 1);
  CHECK_THAT(later.err, ContainsSubstring("File too large"));
  CHECK(list_files("run") == files);
  run_ok(train("-train_steps 12"));
}

TEST_CASE_METHOD(Workspace, "flag-style commands train without a recipe") {
  run_ok(
      "onmt-preprocess -train_src a.src -train_tgt a.tgt -valid_src valid.src -valid_tgt valid.tgt "
      "-save_data old/data");
  run_ok(
      "onmt-train -data old/data -save_model old/model -layers 1 -hidden_size 16 -word_vec_size 16 "
      "-heads 2 "
      "-transformer_ff 16 -encoder_type transformer -decoder_type transformer -position_encoding "
      "-optim adam -decay_method noam -param_init 0 -param_init_glorot -train_steps 3");
  CHECK(split_lines(run_ok("onmt-translate -model old/model_step_3.pt -src b.src").out).size() ==
        100);
}

}  // namespace
}  // namespace onmt::test
