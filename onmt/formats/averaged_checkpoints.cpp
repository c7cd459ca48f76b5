#include "onmt/formats/averaged_checkpoints.h"

#include <algorithm>
#include <map>
#include <utility>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/log/log.h"
#include "onmt/log/metrics_file.h"

namespace onmt {
namespace {

// The name of the metric that chose the run's best checkpoint, in lower case.
std::string metric_of_run(const TensorFile& checkpoint) {
  try {
    const Json options = parse_json(checkpoint.metadata("options"));
    for (const char* key : {"early_stopping_criteria", "valid_metrics"}) {
      const Tokens metrics = options.value(key, Tokens());
      if (!metrics.empty()) return ascii_lower_case(metrics[0]);
    }
    return "ppl";
  } catch (const Json::exception&) {
    checkpoint.refuse("its options are malformed");
  }
}

// Leaves those of the steps that were validated, the best last.
void sort_by_score(const Path& run, std::vector<std::int64_t>& steps) {
  const std::string metric = metric_of_run(TensorFile(checkpoint_path(run, steps.back())));
  const Path metrics_file = with_suffix(run, ".metrics.jsonl");
  require_readable(metrics_file, "best");
  std::map<std::int64_t, std::pair<double, double>> merits;  // Perplexity breaks ties.
  for (const auto& [step, score] : read_validations(metrics_file)) {
    const std::map<std::string, std::optional<double>> values{
        {"ppl", -score.xent}, {"accuracy", score.acc}, {"bleu", score.bleu}, {"chrf", score.chrf}};
    const auto value = values.contains(metric) ? values.at(metric) : std::nullopt;
    if (value) merits[step] = {*value, -score.xent};
  }
  std::erase_if(steps, [&](std::int64_t step) { return !merits.contains(step); });
  std::ranges::stable_sort(steps, {}, [&](std::int64_t step) { return merits.at(step); });
  log::info("Choosing by {} among {} validated checkpoints", metric, steps.size());
}

}  // namespace

std::vector<Path> choose_averaged(const AverageOptions& options) {
  const std::size_t wanted = options.last + options.best;
  if (wanted == 0) return options.models;
  if (std::filesystem::is_regular_file(options.models.at(0))) {
    throw UsageError(
        "last and best choose among a run's checkpoints, so give its save_model as models");
  }
  const Path run = run_prefix(options.models.at(0));
  std::vector<std::int64_t> steps = checkpoint_steps(run);
  if (options.best > 0 && !steps.empty()) sort_by_score(run, steps);
  if (steps.size() < wanted) {
    throw UsageError(
        fmt::format("{} is {}, but the run {} has {}{} checkpoints; lower it, or keep more with "
                    "keep_checkpoint",
                    options.best > 0 ? "best" : "last", wanted, run.string(), steps.size(),
                    options.best > 0 ? " validated" : ""));
  }
  const auto chosen = std::span(steps).last(wanted);
  std::ranges::sort(chosen);
  std::vector<Path> paths;
  for (const std::int64_t step : chosen) paths.push_back(checkpoint_path(run, step));
  return paths;
}

}  // namespace onmt
