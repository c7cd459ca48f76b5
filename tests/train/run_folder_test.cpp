#include <ATen/ops/full.h>

#include <catch2/generators/catch_generators.hpp>

#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/train/resume/run_folder.h"
#include "onmt/train/training_run.h"
#include "tests/support/checks.h"
#include "tests/support/failing_files.h"

namespace onmt::test {
namespace {

RunOptions keeping_one() {
  return {.save_model = "run/m", .keep_checkpoints = 1};
}

// Each step is the best so far, and its tensors hold its number.
void save(const RunFolder& folder, std::int64_t step, const std::string& run_id = "ours") {
  const RunState state{.run_id = run_id, .step = step, .best = BestValidation{.step = step}};
  const at::Tensor values = at::full({5}, step, at::kFloat);
  TensorFileContent content{.tensors = {{"first", values}, {"second", values}}};
  state.add_to(content);
  folder.save(content, state);
  folder.prune(state);
}

TEST_CASE_METHOD(
    ScratchFolder,
    "whichever file operation of a save fails, the old checkpoint or the new one loads") {
  const FileFault fault = GENERATE(FileFault::once, FileFault::from_then_on);
  int call = 0;
  for (;; ++call) {
    CAPTURE(call);
    std::filesystem::remove_all("run");
    const std::string error = error_of<IoError>([&] {
      const RunFolder folder(keeping_one());
      save(folder, 1);
      const FailingFiles failing(call, fault);
      save(folder, 2);
    });
    if (!FailingFiles::has_struck()) break;
    CHECK_THAT(error, ContainsSubstring("No space left on device"));

    const RunFolder folder(keeping_one());
    const auto newest = folder.newest_whole_checkpoint();
    CHECK((newest && newest->read("second").eq(RunState::read(*newest).step).all().item<bool>()));
    CHECK_NOTHROW(TensorFile(resolve_model_path("run/m")).verify());
    save(folder, 3);
    CHECK(list_files("run") == Tokens{"m.best", "m.train.lock", "m_step_3.safetensors"});
  }
  // For the checkpoint and the marker: create, write, sync, rename, sync; and the pruning. The
  // checkpoint takes three more writes, as its header is written again with the checksums.
  CHECK(call == 16);
}

TEST_CASE_METHOD(ScratchFolder, "pruning leaves another run's checkpoints alone") {
  const RunFolder folder(keeping_one());
  save(folder, 1, "theirs");
  save(folder, 2);
  save(folder, 3);
  CHECK(checkpoint_steps("run/m") == std::vector<std::int64_t>{1, 3});
}

TEST_CASE("the steps, validations and saves that remain are those of a plain count") {
  RunOptions run{.train_steps = GENERATE(60, 61),
                 .valid_steps = GENERATE(4, 100),
                 .save_steps = GENERATE(0, 6)};
  const std::int64_t start = GENERATE(0, 12, 13, 70);
  const std::int64_t last = run.train_steps.value_or(0);
  RemainingWork expected;
  for (std::int64_t step = start + 1; step <= last; ++step) {
    const bool validates = step == last || step % run.valid_steps == 0;
    ++expected.steps;
    expected.validations += validates ? 1 : 0;
    expected.saves += validates || (run.save_steps > 0 && step % run.save_steps == 0) ? 1 : 0;
  }
  CHECK(remaining_work(run, start, run.train_steps, /*validates=*/true) == expected);
  run.train_steps.reset();
  CHECK_FALSE(remaining_work(run, start, run.train_steps, /*validates=*/true).has_value());
}

}  // namespace
}  // namespace onmt::test
