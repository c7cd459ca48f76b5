#include <fmt/format.h>

#include <cmath>

#include "tests/commands/workspace.h"

namespace onmt::test {
namespace {

TEST_CASE_METHOD(Workspace, "onmt-model averages and releases checkpoints") {
  run_ok(train("-save_checkpoint_steps 5 -keep_checkpoint -1"));
  const std::string both = fmt::format(" {} {} ", checkpoint("run", 5), checkpoint("run", 10));
  run_ok("onmt-model average -models" + both + "-output new/mean");
  const auto early = read_tensors(checkpoint("run", 5));
  const auto late = read_tensors(checkpoint("run", 10));
  const auto mean = read_tensors("new/mean");
  CHECK(mean.size() * 3 == late.size());
  double worst = 0;
  for (const auto& [name, values] : mean) {
    for (std::size_t at = 0; at < values.size(); ++at)
      worst = std::max<double>(
          worst, std::abs(values[at] - ((early.at(name)[at] + late.at(name)[at]) / 2)));
  }
  CHECK(worst < 1e-6);

  run_ok("onmt-model release -m run/model -o released");
  const std::string translate = "head -n 5 test.src | onmt-translate -model ";
  CHECK(run_ok(translate + "released").out == run_ok(translate + "run/model").out);

  run_ok(train("-save_model other/model -heads 2 -train_steps 1"));
  const auto refusal = [](const std::string& command) {
    const Outcome outcome = run(command);
    CHECK(outcome.status == 2);
    return outcome.err;
  };
  CHECK_THAT(refusal("onmt-model average -o x -m run/model other/model"),
             ContainsSubstring("heads"));
  CHECK_THAT(refusal("onmt-model release -m run/model -o " + checkpoint("run", 10)),
             ContainsSubstring("would be lost"));
  CHECK_THAT(refusal("onmt-model release -m released -o " + checkpoint("run", 5)),
             ContainsSubstring("would be lost"));
  CHECK_THAT(refusal("onmt-model"), ContainsSubstring("score, merge, import, trim or shortlist"));
  CHECK_THAT(refusal(train("-save_model third/model -train_from released")),
             ContainsSubstring("weights alone"));
}

}  // namespace
}  // namespace onmt::test
