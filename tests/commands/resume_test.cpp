#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <csignal>
#include <thread>

#include "data/base/random.h"
#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

// An epoch has three buckets and about 22 of these steps.
std::string train_to(int step, const std::string& flags = "") {
  return train(
      "-accum_count 2 -attention_dropout 0.1 -activation_dropout 0.1 -valid_steps 20 "
      "-train_steps " +
      std::to_string(step) + " " + flags);
}

std::vector<Json> steps_of(const std::vector<Json>& events) {
  std::vector<Json> steps;
  steps.reserve(events.size());
  for (const Json& event : events) steps.push_back(event["step"]);
  return steps;
}

TEST_CASE_METHOD(Workspace, "100 steps equal 37 and 63, bit for bit") {
  const std::string flags = "-threads 2 -model_dtype " + std::string(GENERATE("fp32", "bf16"));
  run_ok(train_to(100, flags + " -save_model whole/model"));
  run_ok(train_to(37, flags));
  CHECK_THAT(run_ok(train_to(100, flags)).err,
             ContainsSubstring("train_steps was 37 and is now 100"));
  CHECK((tensor_bytes(checkpoint("run", 100)) == tensor_bytes(checkpoint("whole", 100))));
  CHECK(run_state(checkpoint("run", 37))["position"]["pairs_drawn"]["a"] >= 3000);
  CHECK(run_state(checkpoint("run", 100))["patience"] ==
        run_state(checkpoint("whole", 100))["patience"]);
  CHECK_THAT(run_ok(train_to(100, flags)).err, ContainsSubstring("No steps remain"));
  CHECK(read_events("run/model", "valid").size() == 6);
}

TEST_CASE_METHOD(Workspace, "a run that is killed at 20 random moments ends as if it never was") {
  const std::string flags =
      "-threads 1 -save_checkpoint_steps 2 -keep_checkpoint 2 -report_every 1 ";
  Random random(1);
  // With no last step, each kill finds a live process however fast the machine is.
  for (int kill = 0; kill < 20; ++kill) {
    Process process(train_to(0, flags));
    REQUIRE(process.await(kill % 5 == 0 ? "Device:" : "Saving checkpoint"));
    std::this_thread::sleep_for(
        std::chrono::microseconds(random.below(kill % 2 == 0 ? 100000 : 5000)));
    process.send(SIGKILL);
    REQUIRE(process.finish().status == -SIGKILL);
  }
  run_ok(train_to(0, flags + "-max_time 0.1s"));
  const int last = ((read_events("run/model", "end").back()["step"].get<int>() / 20) + 1) * 20;
  run_ok(train_to(last, flags));
  run_ok(train_to(last, flags + "-save_model whole/model"));
  CHECK((tensor_bytes(checkpoint("run", last)) == tensor_bytes(checkpoint("whole", last))));
  CHECK(steps_of(read_events("run/model", "train")) ==
        steps_of(read_events("whole/model", "train")));
  CHECK(run_state(checkpoint("run", last))["patience"] ==
        run_state(checkpoint("whole", last))["patience"]);
  for (const std::string& file : list_files("run")) CHECK_FALSE(file.ends_with("safetensors.tmp"));
}

TEST_CASE_METHOD(Workspace,
                 "a signal saves the last finished step, and a live run keeps others out") {
  const int signal = GENERATE(SIGTERM, SIGINT, SIGUSR1);
  Process process(train_to(0, "-threads 1"));
  REQUIRE(process.await("Step  5"));
  const Outcome rival = run(train(""));
  CHECK(rival.status == 2);
  CHECK_THAT(rival.err, ContainsSubstring("another onmt-train"));
  process.send(signal);
  CHECK(process.finish().status == 128 + signal);
  const Json end = read_events("run/model", "end").at(0);
  CHECK(end["reason"] == "signal");

  const int next = end["step"].get<int>() + 1;
  CHECK_THAT(run_ok(train_to(next, "-threads 1")).err,
             ContainsSubstring("Continuing from " + checkpoint("run", next - 1)));
  run_ok(train_to(next, "-threads 1 -save_model whole/model"));
  CHECK((tensor_bytes(checkpoint("run", next)) == tensor_bytes(checkpoint("whole", next))));
}

TEST_CASE_METHOD(Workspace, "a signal does not wait for a long step") {
  Process process(train("-accum_count 5000 -report_every 1"));
  REQUIRE(process.await("Start training"));
  process.send(SIGTERM);
  CHECK(process.finish().status == 128 + SIGTERM);
  CHECK(read_events("run/model", "end").at(0)["step"] == 0);
}

TEST_CASE_METHOD(
    Workspace, "the save comes before validation, and a validation that was cut short is made up") {
  run_ok("cat train.src > valid.src; cat train.tgt > valid.tgt");
  const std::string command = train("-valid_batch_type sents -valid_batch_size 4");
  Process process(command);
  REQUIRE(process.await("Saving checkpoint"));
  process.send(SIGTERM);
  CHECK(process.finish().status == 128 + SIGTERM);
  CHECK(read_events("run/model", "valid").empty());
  CHECK_THAT(run_ok(command).err, ContainsSubstring("No steps remain"));
  CHECK(steps_of(read_events("run/model", "valid")) == std::vector<Json>{10});
  CHECK(read_file("run/model.best") == "model_step_10.safetensors\n");
}

TEST_CASE_METHOD(Workspace, "a damaged checkpoint is set aside, and never makes a run start over") {
  run_ok(train("-save_checkpoint_steps 5"));
  const std::string expected = tensor_bytes(checkpoint("run", 10));
  std::string bytes = read_file(checkpoint("run", 10));
  bytes[bytes.size() / 2] ^= 1;
  write_file(checkpoint("run", 10), bytes);
  CHECK_THAT(run_ok(train("")).err, ContainsSubstring("Continuing from " + checkpoint("run", 5)));
  CHECK((tensor_bytes(checkpoint("run", 10)) == expected));
  CHECK((read_file(checkpoint("run", 10) + ".damaged") == bytes));
  CHECK(read_events("run/model", "train").size() == 2);

  for (const int step : {5, 10}) std::filesystem::resize_file(checkpoint("run", step), 100000);
  CHECK(run(train("")).status == 2);
}

TEST_CASE_METHOD(Workspace, "a shard that is damaged during a run costs no finished step") {
  Process process(train_to(0));
  REQUIRE(process.await("Step  5"));
  std::filesystem::resize_file("run/data.a.0.shard", 100);
  const Outcome outcome = process.finish();
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("data.a.0.shard is cut short"));
  const int step = read_events("run/model", "train").back()["step"];
  CHECK_THAT(run_ok(train_to(step + 1)).err,
             ContainsSubstring("Continuing from " + checkpoint("run", step)));
}

TEST_CASE_METHOD(Workspace, "a run goes on when its shard is deleted") {
  Process process(train_to(0));
  REQUIRE(process.await("Step  5"));
  std::filesystem::remove("run/data.a.0.shard");
  CHECK(process.await("Step 400"));
  process.send(SIGTERM);
  CHECK(process.finish().status == 128 + SIGTERM);
}

TEST_CASE_METHOD(Workspace, "a run whose log has lost its reader goes on and saves") {
  run_ok("(" + train("") + ") 2>&1 | true");
  CHECK(read_events("run/model", "end").at(0)["reason"] == "train_steps");
}

TEST_CASE_METHOD(Workspace, "scores from another validation set do not count after a resume") {
  run_ok(train("-src_seq_length 6"));
  // This rate only makes the model worse.
  CHECK_THAT(run_ok(train("-train_steps 12 -learning_rate 50")).err,
             ContainsSubstring("earlier scores do not count"));
  CHECK(read_file("run/model.best") == "model_step_12.safetensors\n");
}

TEST_CASE_METHOD(Workspace, "early stopping ends a resumed run where it ends an unbroken one") {
  // A rate this low changes no weight, so the scores are flat.
  const std::string command =
      train("-learning_rate 1e-30 -valid_steps 4 -early_stopping 3 -keep_checkpoint 1 ");
  run_ok(command + "-train_steps 9");
  run_ok(command + "-train_steps 100");
  CHECK(read_events("run/model", "end").back()["reason"] == "early_stopping");
  CHECK(read_events("run/model", "end").back()["step"] == 16);
  CHECK_THAT(run_ok(command + "-train_steps 100").err, ContainsSubstring("raise early_stopping"));
  CHECK(read_file("run/model.best") == "model_step_4.safetensors\n");
  CHECK(std::filesystem::exists(checkpoint("run", 4)));
}

TEST_CASE_METHOD(Workspace,
                 "train_from starts a run on other data, whose own checkpoints then win") {
  run_ok(train("-save_model base/model -train_steps 60"));
  run_ok("cp b.src a.src; cp b.tgt a.tgt");
  const std::string command = train("-train_from base/model ");
  const Outcome too_few = run(command + "-train_steps 50");
  CHECK(too_few.status == 2);
  CHECK_THAT(too_few.err, ContainsSubstring("is at step 60 and train_steps is 50"));
  run_ok(command + "-train_steps 61");
  CHECK(read_events("run/model", "train").at(0)["xent"] <
        read_events("base/model", "train").at(6)["xent"]);
  CHECK(run_state(checkpoint("run", 61))["run_id"] != run_state(checkpoint("base", 60))["run_id"]);
  CHECK_THAT(run_ok("rm -r base; " + command + "-train_steps 62").err,
             ContainsSubstring("win over train_from"));
}

TEST_CASE_METHOD(Workspace, "Muon, R-Drop and both directions resume exactly, and wsd extends") {
  const std::string flags =
      "-threads 2 -optim muon -learning_rate 0.005 -weight_decay 0.1 -rdrop_alpha 2 "
      "-decay_method wsd -warmup_steps 4 -cooldown_steps 6 -save_checkpoint_steps 5 ";
  const std::string both_ways = flags + "-bidirectional_steps 8 ";
  run_ok(train_to(20, both_ways + "-save_model whole/model"));
  run_ok(train_to(12, both_ways));
  // The shorter run had not begun to cool down by step 5.
  for (const int step : {10, 12}) std::filesystem::remove(checkpoint("run", step));
  run_ok(train_to(20, both_ways));
  CHECK((tensor_bytes(checkpoint("run", 20)) == tensor_bytes(checkpoint("whole", 20))));

  const auto loss_with = [&](int reversed_steps) {
    const std::string model = std::to_string(reversed_steps) + "/model";
    run_ok(train_to(20, flags + "-save_model " + model + " -bidirectional_steps " +
                            std::to_string(reversed_steps)));
    return read_events(model, "train").at(0)["xent"];
  };
  // The first report covers five steps.
  CHECK(loss_with(5) == read_events("whole/model", "train").at(0)["xent"]);
  CHECK(loss_with(4) != read_events("whole/model", "train").at(0)["xent"]);
}

}  // namespace
}  // namespace onmt::test
