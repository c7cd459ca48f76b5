#include "onmt/train/report/dry_run.h"

#include <algorithm>
#include <cmath>

#include "data/base/json.h"
#include "onmt/runtime/progress.h"
#include "onmt/log/log.h"
#include "onmt/log/stopwatch.h"
#include "onmt/log/units.h"
#include "onmt/train/report/remaining_work.h"

namespace onmt {
namespace {

// docs/sizing.md explains the fields. What has no end has no value.
struct Forecast {
  std::int64_t parameters = 0;
  std::uint64_t peak_memory_bytes = 0;
  FixedMemory parts;  // As measured, where the plan has reserves.
  std::uint64_t activation_bytes = 0;
  double tgt_tokens_per_s = 0;
  double seconds_per_step = 0;
  double pieces_per_step = 0;
  double steps_per_epoch = 0;
  double seconds_per_validation = 0;
  std::optional<std::int64_t> steps;
  std::optional<double> total_seconds;
  std::uint64_t checkpoint_bytes = 0;
  std::optional<std::uint64_t> disk_bytes;
};

void time_steps(Learner& learner, Forecast& forecast) {
  constexpr std::size_t kFewestBatches = 4;
  constexpr std::size_t kMostSteps = 50;
  constexpr double kEnoughSeconds = 8;
  const auto per_step = static_cast<double>(learner.batches_per_step());
  const EncodedPairs& bucket = learner.loader().bucket();
  const auto batches = static_cast<double>(learner.loader().plan().size());
  const double source_per_step = static_cast<double>(bucket.source_tokens()) / batches * per_step;
  const double target_per_step =
      static_cast<double>(bucket.predicted_tokens()) / batches * per_step;
  forecast.steps_per_epoch = learner.steps_per_epoch();

  PassTotals totals;
  double seconds = 0;
  std::size_t steps = 0;
  for (; steps < kMostSteps &&
         (steps * learner.batches_per_step() < kFewestBatches || seconds < kEnoughSeconds);
       ++steps) {
    const StepOutcome outcome = learner.take_step();
    if (outcome.result == StepResult::not_finite)
      throw Diverged("a step of the dry run was not finite");
    totals += outcome.totals;
    seconds += learner.ranks().gather(outcome.seconds)[0];
    forecast.peak_memory_bytes =
        std::max(forecast.peak_memory_bytes, learner.budget().held_bytes());
  }
  if (totals.tokens() == 0)
    throw RunError("no pair of the dry run's steps fits in memory; raise memory_limit");
  // The few batches that were timed may be fuller or emptier than the bucket's mean.
  forecast.seconds_per_step =
      seconds / static_cast<double>(totals.tokens()) * (source_per_step + target_per_step);
  forecast.tgt_tokens_per_s = target_per_step / forecast.seconds_per_step;
  forecast.pieces_per_step = static_cast<double>(totals.pieces) / static_cast<double>(steps);
}

double time_validation(Learner& learner) {
  constexpr std::uint64_t kEnoughTokens = 16384;
  double seconds = 0;
  for (const ValidationSet& set : learner.validation_sets()) {
    const Stopwatch watch;
    const auto tokens = std::max<std::int64_t>(learner.validate(set, kEnoughTokens).tokens(), 1);
    seconds += watch.seconds() * static_cast<double>(set.tokens()) / static_cast<double>(tokens);
  }
  return seconds;
}

// An untrained model rarely ends a translation, so this errs high.
double time_translation(const TrainOptions& options, Learner& learner) {
  if (options.validation.translation_metrics.empty()) return 0;
  double seconds = 0;
  for (const ValidationSet& set : learner.validation_sets()) {
    const Stopwatch watch;
    const auto lines = learner.translate_validation(set, /*is_sample=*/true).counts.lines;
    seconds +=
        watch.seconds() * static_cast<double>(set.stored_pairs()) / static_cast<double>(lines);
  }
  return seconds;
}

void split_memory(const FixedMemory& planned, const MemoryBudget& budget, Forecast& forecast) {
  const std::uint64_t in_pool = budget.pooled_bytes();
  forecast.peak_memory_bytes = std::max(forecast.peak_memory_bytes, budget.held_bytes());
  forecast.parts = planned;
  forecast.activation_bytes = in_pool - std::min(in_pool, planned.tensors());
  const std::uint64_t other =
      forecast.peak_memory_bytes - planned.tensors() - forecast.activation_bytes;
  forecast.parts.data = std::min(planned.data, other);
  forecast.parts.runtime = other - forecast.parts.data;
}

Forecast measure(const TrainOptions& options, const RunFolder* folder, Learner& learner,
                 double start_seconds) {
  const RunOptions& run = options.run;
  const auto remainder =
      remaining_work(run, learner.state().step, learner.last_step(),
                       !learner.validation_sets().empty(), learner.steps_per_epoch());
  // With accum_steps, later steps may be larger than those that are timed.
  const std::int64_t done = learner.state().step;
  const double like_the_next = static_cast<double>(learner.batches_between(
                                   done, done + (remainder ? remainder->steps : 0))) /
                               static_cast<double>(learner.batches_per_step());
  Forecast forecast{.parameters = learner.model().parameters().element_count()};
  time_steps(learner, forecast);
  forecast.seconds_per_validation = time_validation(learner) + time_translation(options, learner);
  if (folder == nullptr) return forecast;
  const LongWork writing;
  learner.loader().await_next_bucket();
  const Stopwatch checksums;
  forecast.checkpoint_bytes = tensor_file_bytes(learner.checkpoint());
  double save_seconds = checksums.seconds();
  split_memory(learner.fixed_memory(), learner.budget(), forecast);
  save_seconds += folder->seconds_to_write(forecast.checkpoint_bytes);

  std::optional<std::int64_t> saves;
  if (remainder) {
    const std::int64_t validations =
        remainder->validations + (learner.began_from_other_run() ? 1 : 0);
    const double working = (like_the_next * forecast.seconds_per_step) +
                           (static_cast<double>(validations) * forecast.seconds_per_validation);
    saves = remainder->saves + (run.save_seconds ? std::llround(working / *run.save_seconds) : 0);
    forecast.steps = remainder->steps;
    forecast.total_seconds = start_seconds + working + (static_cast<double>(*saves) * save_seconds);
  }
  if (const auto files = most_checkpoints(run, saves)) {
    forecast.disk_bytes = static_cast<std::uint64_t>(*files) * forecast.checkpoint_bytes;
  }
  return forecast;
}

std::string to_json_line(const Forecast& forecast) {
  const auto or_null = [](const auto& value) {
    return value ? nlohmann::ordered_json(*value) : nlohmann::ordered_json();
  };
  const nlohmann::ordered_json json{{"parameters", forecast.parameters},
                                    {"peak_memory_bytes", forecast.peak_memory_bytes},
                                    {"memory_bytes",
                                     {{"runtime", forecast.parts.runtime},
                                      {"data", forecast.parts.data},
                                      {"weights", forecast.parts.weights},
                                      {"gradients", forecast.parts.gradients},
                                      {"optimizer", forecast.parts.optimizer},
                                      {"activations", forecast.activation_bytes}}},
                                    {"tgt_tokens_per_s", forecast.tgt_tokens_per_s},
                                    {"seconds_per_step", forecast.seconds_per_step},
                                    {"pieces_per_step", forecast.pieces_per_step},
                                    {"steps_per_epoch", forecast.steps_per_epoch},
                                    {"seconds_per_validation", forecast.seconds_per_validation},
                                    {"steps", or_null(forecast.steps)},
                                    {"total_seconds", or_null(forecast.total_seconds)},
                                    {"checkpoint_bytes", forecast.checkpoint_bytes},
                                    {"disk_bytes", or_null(forecast.disk_bytes)}};
  return json.dump() + '\n';
}

void log_table(const Forecast& forecast, const RunOptions& run) {
  const auto row = [](std::string_view name, const auto& value) {
    log::info("{:<26}{:>12}", name, value);
  };
  log::info("Dry run; no checkpoint was saved");
  row("Parameters", forecast.parameters);
  row("Peak memory", format_bytes(forecast.peak_memory_bytes));
  row("  program and libraries", format_bytes(forecast.parts.runtime));
  row("  data", format_bytes(forecast.parts.data));
  row("  weights", format_bytes(forecast.parts.weights));
  row("  gradients", format_bytes(forecast.parts.gradients));
  row("  optimizer", format_bytes(forecast.parts.optimizer));
  row("  activations", format_bytes(forecast.activation_bytes));
  row("Target tokens per second", std::llround(forecast.tgt_tokens_per_s));
  row("Pieces per step", fmt::format("{:.1f}", forecast.pieces_per_step));
  row("Steps per epoch", fmt::format("{:.1f}", forecast.steps_per_epoch));
  row("Steps to go", forecast.steps ? fmt::to_string(*forecast.steps) : "no end");
  row("Time to go", forecast.total_seconds ? format_duration(*forecast.total_seconds) : "no end");
  if (run.max_seconds) row("  max_time of one command", format_duration(*run.max_seconds));
  row("One checkpoint", format_bytes(forecast.checkpoint_bytes));
  row("All checkpoints, at most",
      forecast.disk_bytes ? format_bytes(*forecast.disk_bytes) : "no end");
}

}  // namespace

void dry_run(const TrainOptions& options, const RunFolder* folder, Learner& learner,
             double start_seconds) {
  const std::uint64_t peak_so_far = learner.budget().peak_bytes();
  const Forecast forecast = measure(options, folder, learner, start_seconds);
  if (folder == nullptr) return;
  log_table(forecast, options.run);
  if (learner.budget().is_for_host() && peak_so_far > forecast.peak_memory_bytes / 10 * 11) {
    log::info("Preprocessing took more memory, {}; a run with this save_data does not repeat it",
              format_bytes(peak_so_far));
  }
  File::standard_output().write(to_json_line(forecast));
}

}  // namespace onmt
