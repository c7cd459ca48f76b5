#include <catch2/generators/catch_generators.hpp>

#include "tests/ranks/two_ranks.h"

namespace onmt::test {
namespace {

constexpr const char* kFlags =
    "-train_steps 8 -report_every 1 -save_checkpoint_steps 2 -keep_checkpoint -1 -timeout 4 ";

struct WithUnbrokenRun : Workspace {
  WithUnbrokenRun() {
    run_ok(train(std::string(kFlags) + "-accum_count 2 -save_model whole/model"));
  }
};

TEST_CASE_METHOD(WithUnbrokenRun, "a rank that runs out of memory starts its share over, alone") {
  const Outcome outcome = run_ok(two_ranks(rank(kFlags), faulty_rank("out-of-memory", kFlags)));
  CHECK_THAT(outcome.err, ContainsSubstring("Rank 1: A piece ran out of memory"));
  check_same_losses("run", "whole");
}

TEST_CASE_METHOD(WithUnbrokenRun, "when a rank dies, hangs or fails, all end and the run resumes") {
  const auto [fault, is_first, message] =
      GENERATE(table<std::string, bool, std::string>({{"kill", false, "rank 1"},
                                                      {"freeze", false, "error: rank 1 on "},
                                                      {"hang", false, "has died or hangs"},
                                                      {"hang", true, "error: rank 0 on "},
                                                      {"error", false, "the disk is gone"}}));
  CAPTURE(fault, is_first);
  const std::string faulty = faulty_rank(fault, kFlags);
  const Outcome outcome =
      run(is_first ? two_ranks(faulty, rank(kFlags)) : two_ranks(rank(kFlags), faulty));
  CHECK(outcome.status != 0);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  if (fault != "kill" && !is_first)
    CHECK(read_events("run/model", "end").at(0)["reason"] == "error");
  CHECK_THAT(run_ok(train(kFlags)).err, ContainsSubstring("Continuing from"));
  check_same_losses("run", "whole");
}

TEST_CASE_METHOD(Workspace, "a rank that hangs before the first step is noticed too") {
  const Outcome outcome = run(two_ranks(rank(kFlags), faulty_rank("hang", kFlags, "recipe.yaml")));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err,
             ContainsSubstring("has died or hangs") && !ContainsSubstring("Start training"));
}

TEST_CASE_METHOD(Workspace, "a save that takes longer than the timeout is no hang") {
  run_ok(two_ranks(faulty_rank("slow-save", kFlags), rank(kFlags)));
  // The clock shows that the fault has struck.
  CHECK(read_events("run/model", "end").back()["elapsed_s"] > 6);
}

TEST_CASE_METHOD(Workspace, "preprocessing that takes longer than the timeout is no hang") {
  run_ok("mv a.src text; mkfifo a.src");
  // Opening the pipe waits for rank 0.
  const Process writer("exec 3> a.src; head -n 10 text >&3; sleep 6; tail -n +11 text >&3");
  run_ok(two_ranks(rank(kFlags), rank(kFlags)));
  CHECK(read_events("run/model", "end").back()["reason"] == "train_steps");
}

}  // namespace
}  // namespace onmt::test
