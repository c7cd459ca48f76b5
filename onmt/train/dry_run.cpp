// Forecasts the memory, time and disk that the rest of a run needs, from a few timed steps.

#include <algorithm>
#include <cmath>

#include "data/base/json.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/runtime/long_work.h"
#include "onmt/train/training_run.h"

namespace onmt {
namespace {

// docs/sizing.md explains the fields. The optional ones are empty for a run without an end.
struct Forecast {
  std::int64_t parameters = 0;
  std::uint64_t peak_memory_bytes = 0;
  FixedMemory parts;  // With measurements in place of the plan's reserves.
  std::uint64_t activation_bytes = 0;
  double tgt_tokens_per_s = 0;
  double seconds_per_step = 0;
  double micro_batches_per_step = 0;
  double steps_per_epoch = 0;
  double seconds_per_validation = 0;
  std::optional<std::int64_t> steps;
  std::optional<double> total_seconds;
  std::uint64_t checkpoint_bytes = 0;
  std::optional<std::uint64_t> disk_bytes;
};

void time_steps(TrainingRun& training, Forecast& forecast, double enough_seconds = 8,
                std::size_t most_steps = 50) {
  Learner& learner = training.learner;
  constexpr std::size_t kFewestBatches = 4;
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
  for (; steps < most_steps &&
         (steps * learner.batches_per_step() < kFewestBatches || seconds < enough_seconds);
       ++steps) {
    const StepOutcome outcome = learner.take_step();
    if (outcome.result == StepResult::not_finite)
      throw Diverged("a step of the dry run was not finite");
    totals += outcome.totals;
    seconds += training.ranks.gather(outcome.seconds)[0];
    forecast.peak_memory_bytes =
        std::max(forecast.peak_memory_bytes, training.memory.budget().held_bytes());
  }
  if (totals.tokens() == 0)
    throw RunError("no pair of the dry run's steps fits in memory; raise memory_limit");
  // The few batches that were timed may be fuller or emptier than the bucket's mean.
  forecast.seconds_per_step =
      seconds / static_cast<double>(totals.tokens()) * (source_per_step + target_per_step);
  forecast.tgt_tokens_per_s = target_per_step / forecast.seconds_per_step;
  forecast.micro_batches_per_step =
      static_cast<double>(totals.micro_batches) / static_cast<double>(steps);
}

double time_validation(TrainingRun& training) {
  constexpr std::uint64_t kEnoughTokens = 16384;
  double seconds = 0;
  for (const ValidationSet& set : training.validation_sets) {
    const Stopwatch watch;
    const auto tokens =
        std::max<std::int64_t>(training.validator.score(set, kEnoughTokens).tokens(), 1);
    seconds += watch.seconds() * static_cast<double>(set.tokens()) / static_cast<double>(tokens);
  }
  return seconds;
}

// An untrained model rarely ends a translation, so this errs high.
double time_translation(TrainingRun& training) {
  if (training.options.validation.translation_metrics.empty()) return 0;
  double seconds = 0;
  for (const ValidationSet& set : training.validation_sets) {
    const Stopwatch watch;
    const auto lines = training.validator.translate(set, /*step=*/std::nullopt).counts.lines;
    seconds += watch.seconds() * static_cast<double>(set.corpus().stored.pairs()) /
               static_cast<double>(lines);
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

Forecast measure(TrainingRun& training, const RunFolder* folder, double start_seconds) {
  const RunOptions& run = training.options.run;
  Learner& learner = training.learner;
  const auto to_go = training.work_to_go();

  // With accum_steps later steps may be larger, so count in steps of the size that is timed.
  const std::int64_t done = training.state.step;
  const double equivalent_steps =
      static_cast<double>(learner.batches_between(done, done + (to_go ? to_go->steps : 0))) /
      static_cast<double>(learner.batches_per_step());
  Forecast forecast{.parameters = learner.model().parameters().element_count()};
  time_steps(training, forecast);
  forecast.seconds_per_validation = time_validation(training) + time_translation(training);
  if (folder == nullptr) return forecast;
  const LongWork writing;
  learner.loader().await_next_bucket();
  const Stopwatch checksums;
  forecast.checkpoint_bytes = tensor_file_bytes(training.checkpoint());
  double save_seconds = checksums.seconds();
  split_memory(training.memory.fixed(), training.memory.budget(), forecast);
  save_seconds += folder->seconds_to_write(forecast.checkpoint_bytes);

  std::optional<std::int64_t> saves;
  if (to_go) {
    const std::int64_t validations = to_go->validations + (training.began_from_other_run ? 1 : 0);
    const double working = (equivalent_steps * forecast.seconds_per_step) +
                           (static_cast<double>(validations) * forecast.seconds_per_validation);
    saves = to_go->saves + (run.save_seconds ? std::llround(working / *run.save_seconds) : 0);
    forecast.steps = to_go->steps;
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
                                    {"pieces_per_step", forecast.micro_batches_per_step},
                                    {"steps_per_epoch", forecast.steps_per_epoch},
                                    {"seconds_per_validation", forecast.seconds_per_validation},
                                    {"steps", or_null(forecast.steps)},
                                    {"total_seconds", or_null(forecast.total_seconds)},
                                    {"checkpoint_bytes", forecast.checkpoint_bytes},
                                    {"disk_bytes", or_null(forecast.disk_bytes)}};
  return json.dump() + '\n';
}

template <class Value>
void log_row(std::string_view name, const Value& value) {
  log::info("{:<26}{:>12}", name, value);
}

void log_table(const Forecast& forecast, const RunOptions& run) {
  log::info("Dry run; no checkpoint was saved");
  log_row("Parameters", forecast.parameters);
  log_row("Peak memory", format_bytes(forecast.peak_memory_bytes));
  log_row("  program and libraries", format_bytes(forecast.parts.runtime));
  log_row("  data", format_bytes(forecast.parts.data));
  log_row("  weights", format_bytes(forecast.parts.weights));
  log_row("  gradients", format_bytes(forecast.parts.gradients));
  log_row("  optimizer", format_bytes(forecast.parts.optimizer));
  log_row("  activations", format_bytes(forecast.activation_bytes));
  log_row("Target tokens per second", std::llround(forecast.tgt_tokens_per_s));
  log_row("Pieces per step", fmt::format("{:.1f}", forecast.micro_batches_per_step));
  log_row("Steps per epoch", fmt::format("{:.1f}", forecast.steps_per_epoch));
  log_row("Steps to go", forecast.steps ? fmt::to_string(*forecast.steps) : "no end");
  log_row("Time to go",
          forecast.total_seconds ? format_duration(*forecast.total_seconds) : "no end");
  if (run.max_seconds) log_row("  max_time of one command", format_duration(*run.max_seconds));
  log_row("One checkpoint", format_bytes(forecast.checkpoint_bytes));
  log_row("All checkpoints, at most",
          forecast.disk_bytes ? format_bytes(*forecast.disk_bytes) : "no end");
}

// What a language model takes to train on one pair of so many tokens, nearly all of which count.
std::uint64_t sequence_bytes(const MicroBatcher& micro_batcher, std::size_t tokens) {
  const std::vector<TokenId> ids(tokens);
  EncodedPairs pair;
  pair.add({.source = std::span(ids).first(1), .target = std::span(ids).subspan(1)});
  const MicroBatches split = micro_batcher.split({&pair, 1}, /*trains=*/true);
  return (split.fitting.empty() ? split.too_large : split.fitting)[0].bytes;
}

}  // namespace

RunTiming time_run(TrainingRun& training, const RunFolder* folder, double seconds) {
  Forecast forecast;
  // Making the next bucket would take cores from these few steps far more than from the run's.
  training.learner.loader().await_next_bucket();
  time_steps(training, forecast, seconds, /*most_steps=*/300);
  RunTiming timing{.step = forecast.seconds_per_step,
                   .validation = time_validation(training) + time_translation(training),
                   .steps_per_epoch = forecast.steps_per_epoch};
  if (folder != nullptr) {
    const LongWork writing;
    const Stopwatch checksums;
    const std::uint64_t bytes = tensor_file_bytes(training.checkpoint());
    timing.save = checksums.seconds();
    timing.save += folder->seconds_to_write(bytes);
  }
  return training.ranks.gather(timing)[0];
}

void plan_from_outline(const TrainOptions& options, const Path& outline, const MemoryBudget& budget,
                       const Device& device) {
  ModelDescription description = read_model_description(TensorFile(outline));
  description.options = options.model;
  MemoryPlan plan(budget, description, options.tuning, options.optimizer, options.average,
                  options.loss.at(1), device, {});
  const FixedMemory& fixed = plan.fixed();
  const std::int64_t parameters =
      description.make_model(at::kFloat, at::kMeta)->parameters().element_count();
  log::info(
      "Dry run from config.json alone, without the data. Once the weights are here, it times steps "
      "too");
  log_row("Parameters", parameters);
  log_row("Least memory", format_bytes(fixed.total() + plan.least_work_bytes()));
  log_row("  program and libraries", format_bytes(fixed.runtime));
  log_row("  weights", format_bytes(fixed.weights));
  log_row("  gradients", format_bytes(fixed.gradients));
  log_row("  optimizer", format_bytes(fixed.optimizer));
  log_row("  a pair of 64 tokens", format_bytes(plan.least_work_bytes()));
  nlohmann::ordered_json json{{"parameters", parameters},
                              {"least_memory_bytes", fixed.total() + plan.least_work_bytes()},
                              {"memory_bytes",
                               {{"runtime", fixed.runtime},
                                {"weights", fixed.weights},
                                {"gradients", fixed.gradients},
                                {"optimizer", fixed.optimizer},
                                {"activations", plan.least_work_bytes()}}}};
  if (const std::size_t tokens = options.data.corpora[0].pipeline.truncation.source;
      tokens > 0 && options.model.is_language_model()) {
    const std::uint64_t longest = fixed.total() + sequence_bytes(plan.micro_batcher(), tokens);
    log_row(fmt::format("With {} tokens", tokens), format_bytes(longest));
    json["longest_pair_memory_bytes"] = longest;
  }
  log_row("Memory given", format_bytes(budget.limit()));
  File::standard_output().write(json.dump() + '\n');
}

void dry_run(TrainingRun& training, const RunFolder* folder, double start_seconds) {
  const std::uint64_t peak_so_far = training.memory.budget().peak_bytes();
  const Forecast forecast = measure(training, folder, start_seconds);
  if (folder == nullptr) return;
  log_table(forecast, training.options.run);
  if (training.memory.budget().is_for_host() &&
      peak_so_far > forecast.peak_memory_bytes / 10 * 11) {
    log::info("Preprocessing took more memory, {}; a run with this save_data does not repeat it",
              format_bytes(peak_so_far));
  }
  File::standard_output().write(to_json_line(forecast));
}

}  // namespace onmt
