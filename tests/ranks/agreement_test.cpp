#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "tests/commands/language_models.h"
#include "tests/ranks/two_ranks.h"

namespace onmt::test {
namespace {

// After one step, Adam's mean is a tenth of the gradient.
double first_gradient_error(const std::string& found_in, const std::string& expected_in) {
  const auto found = read_tensors(checkpoint(found_in, 1));
  double difference = 0;
  double size = 0;
  for (const auto& [name, values] : read_tensors(checkpoint(expected_in, 1))) {
    for (std::size_t at = 0; name.starts_with("optimizer.mean.") && at < values.size(); ++at) {
      difference += std::pow(found.at(name).at(at) - values[at], 2);
      size += std::pow(values[at], 2);
    }
  }
  return std::sqrt(difference / size);
}

TEST_CASE_METHOD(Workspace, "two ranks make the updates of one rank with twice the accum_count") {
  const std::string flags =
      "-train_steps 20 -report_every 1 -valid_steps 10 -save_checkpoint_steps 1 -keep_checkpoint "
      "-1 "
      "-attention_dropout 0.1 -max_grad_norm 0 -pretokenize ";
  for (const std::string transport : {kSharedMemory, "self,tcp"}) {
    const std::string command =
        rank(fmt::format("{} -save_model {}/model -log_file log", flags, transport));
    const Outcome outcome = run_ok("rm -f log; " + two_ranks(command, command, transport));
    for (const std::string& log : {outcome.err, read_file("log")})
      CHECK(log.find("Start training") == log.rfind("Start training"));
  }
  run_ok(train(flags + "-accum_count 2"));
  for (const char* transport : {kSharedMemory, "self,tcp"}) {
    const double error = first_gradient_error(transport, "run");
    CAPTURE(transport);
    CHECK(error < 1e-5);
    check_same_losses(transport, "run");
  }
}

TEST_CASE_METHOD(Workspace, "gradients that are summed in bf16 differ by its rounding only") {
  // The gradients fill more than one bucket.
  const std::string flags = "-train_steps 1 -max_grad_norm 0 -transformer_ff 20000 -batch_size 64 ";
  run_ok(train(flags + "-world_size 2 -gradient_sum_dtype bf16 -save_model rounded/model"));
  CHECK_THAT(run_ok(train(flags + "-accum_count 2 -gradient_sum_dtype bf16")).err,
             ContainsSubstring("no effect with one rank"));
  const double error = first_gradient_error("rounded", "run");
  CHECK(error > 1e-4);
  CHECK(error < 1.0 / 128);
}

TEST_CASE_METHOD(Workspace, "a run resumes with other ranks and keeps its batches per step") {
  const std::string flags = "-report_every 1 -valid_steps 3 ";
  run_ok(train(flags + "-train_steps 9 -accum_count 2 -save_model whole/model"));
  run_ok(train(flags + "-train_steps 3 -world_size 2"));
  CHECK_THAT(run_ok(train(flags + "-train_steps 6")).err,
             ContainsSubstring("keep their 2 batches"));
  run_ok(train(flags + "-train_steps 9 -world_size 3"));
  check_same_losses("run", "whole");
  run_ok(train(flags + "-train_steps 10 -accum_count 5"));
  CHECK(read_events("run/model", "train").back()["pieces"] == 5);
}

TEST_CASE_METHOD(Workspace, "a rank with no tokens, or at the end of the data, stalls no other") {
  run_ok(
      "for side in src tgt; do head -n 3 train.$side > a.$side; tail -n 2 train.$side > b.$side; "
      "sed -i '2,$d' valid.$side; done");
  const std::string flags = "-single_pass -batch_type sents -batch_size 1 -report_every 1 ";
  run_ok(train(flags + "-accum_count 2 -save_model whole/model"));
  run_ok(two_ranks(rank(flags), rank(flags)));
  // The last step, and the validation, have one pair for two ranks.
  REQUIRE(read_events("run/model", "train").size() == 3);
  CHECK(read_events("run/model", "train").back()["pieces"] == 1);
  check_same_losses("run", "whole");
}

TEST_CASE_METHOD(LanguageModels, "answers that are wholly cut off are named, and stall no rank") {
  // Three pairs are left, so in the last step one rank has no token that counts.
  run_ok(
      "yes a | head -n 200 | paste -s -d ' ' > long; (cat long; head -n 3 in; cat long) > a; "
      "mv a in; yes b | head -n 5 > answers");
  const std::string flags =
      "-src_seq_length_trunc 150 -single_pass -batch_type sents -batch_size 1 ";
  run_ok(train(flags + "-accum_count 2 -save_model whole/model"));
  const Outcome outcome = run_ok(two_ranks(rank(flags), rank(flags)));
  CHECK_THAT(outcome.err, ContainsSubstring("Corpus a, line 1 is skipped: its prompt fills") &&
                              ContainsSubstring("dropped 2 whose answer"));
  const auto steps = read_events("run/model", "train");
  const auto expected = read_events("whole/model", "train");
  REQUIRE(steps.size() == 2);
  CHECK(steps.back()["pieces"] == 1);
  for (std::size_t step = 0; step < steps.size(); ++step)
    CHECK(std::abs(steps[step]["xent"].get<double>() - expected.at(step)["xent"].get<double>()) <
          1e-4);
}

TEST_CASE_METHOD(Workspace, "ranks agree on a step without update when a pair fits on neither") {
  run_ok(
      "for side in src tgt; do head -n 30 train.$side > a.$side; head -n 1500 train.$side | "
      "paste -s -d ' ' >> a.$side; tail -n 2 train.$side > b.$side; done");
  const std::string flags =
      "-transforms -transformer_ff 2048 -report_every 1 -valid_steps 1 -threads 1 " +
      memory_limit(260) + "-train_steps ";
  run_ok(train(flags + "6 -save_model whole/model"));
  // Begun by one rank, so that a step stays one batch. Only the second step makes an update.
  run_ok(train(flags + "2"));
  const Outcome outcome = run_ok(two_ranks(rank(flags + "6"), rank(flags + "6")));
  CHECK_THAT(outcome.err, ContainsSubstring("line 31 is skipped") &&
                              ContainsSubstring("3 steps made no update"));
  check_same_losses("run", "whole");
}

TEST_CASE_METHOD(Workspace, "ranks agree on stopping, by the clock or by a signal to one of them") {
  const std::string flags = "-train_steps 100000 -save_checkpoint_steps 2 ";
  SECTION("max_time") {
    run_ok(two_ranks(rank(flags + "-max_time 1s"), rank(flags + "-max_time 1s")));
    CHECK(read_events("run/model", "end").back()["reason"] == "max_time");
  }
  SECTION("a signal to rank 1") {
    CHECK(run(two_ranks(rank(flags), faulty_rank("signal", flags))).status == 128 + SIGTERM);
    CHECK(read_events("run/model", "end").back()["reason"] == "signal");
  }
  SECTION("SIGTERM to every process of the job, with a slow save") {
    Process process("FAULT=slow-save FAULT_AFTER=now exec '" + build_dir().string() +
                    "/tests/faulty-train' -config recipe.yaml -world_size 2 -train_steps 100000");
    REQUIRE(process.await("Step 10/"));
    write_file("now", "");
    process.send_to_family(SIGTERM);
    CHECK(process.finish().status == 128 + SIGTERM);
  }
  SECTION("Ctrl-C to the command that started them") {
    Process process(train(flags + "-world_size 2"));
    REQUIRE(process.await("Step 10/"));
    process.send(SIGINT);
    CHECK(process.finish().status == 128 + SIGINT);
    CHECK(read_events("run/model", "end").back()["reason"] == "signal");
  }
  CHECK(std::filesystem::exists(checkpoint("run", read_events("run/model", "end").back()["step"])));
}

TEST_CASE_METHOD(Workspace, "ranks that diverge all stop, with one message") {
  const Outcome outcome =
      run(train("-world_size 2 -learning_rate 1e9 -optim sgd -max_grad_norm 0 -train_steps 50"));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("error: training has diverged"));
  CHECK(outcome.err.find("error: ") == outcome.err.rfind("error: "));
}

TEST_CASE_METHOD(Workspace, "ranks that do not fit together are refused before any work") {
  const auto [first, second, message] = GENERATE(table<std::string, std::string, std::string>(
      {{"", "-batch_size 999", "differs from rank 0 in batch_size"},
       {"-world_size 3", "-world_size 3", "the launcher has started 2"},
       {"", "-memory_limit 190MiB", "error: rank 1 on "}}));
  const Outcome outcome = run(two_ranks(rank(first), rank(second)));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  CHECK_FALSE(std::filesystem::exists("run/model.metrics.jsonl"));
}

TEST_CASE_METHOD(Workspace, "micro-batches grow again after a shortage has passed") {
  Process process("FAULT=out-of-memory FAULT_AFTER=now exec '" + build_dir().string() +
                  "/tests/faulty-train' -config recipe.yaml -train_steps 0 -report_every 1");
  REQUIRE(process.await("Step  2"));
  write_file("now", "");
  REQUIRE(process.await("starting over"));
  REQUIRE(process.await("Step 310"));
  process.send(SIGTERM);
  process.finish();
  std::vector<int> pieces;
  for (const Json& step : read_events("run/model", "train")) pieces.push_back(step["pieces"]);
  CHECK(pieces.front() == 1);
  CHECK(std::ranges::max(pieces) > 1);
  CHECK(pieces.back() == 1);
}

TEST_CASE_METHOD(Workspace, "two ranks share one plan, and Muon's steps are those of one rank") {
  const std::string flags =
      "-preset auto -warmup_steps 2 -threads 1 -rdrop_alpha 1 -bidirectional_steps 4 ";
  run_ok(two_ranks(rank(flags + "-accum_count 1"), rank(flags + "-accum_count 1")));
  run_ok("onmt-train -config run/model.plan.yaml -accum_count 2 -save_model alone/model");
  check_same_losses("run", "alone");
}

}  // namespace
}  // namespace onmt::test
