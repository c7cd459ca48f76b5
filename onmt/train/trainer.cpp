#include "onmt/train/trainer.h"

#include <algorithm>
#include <cmath>

#include "onmt/device/stop_signal.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

constexpr int kMostNotFiniteInARow = 5;
// Far more, since these cost no time, and a few in a row are to be expected among long documents.
constexpr int kMostEmptyInARow = 100;
constexpr std::string_view kStoppedBySignal = "signal";

}  // namespace

std::string_view reason_for_completion(const RunOptions& run, const RunState& state) {
  if (run.train_steps && state.step >= *run.train_steps) return "train_steps";
  return state.patience.has_run_out(run.early_stopping) ? "early_stopping" : "";
}

Trainer::Trainer(const TrainOptions& options, const RunFolder& folder, Learner& learner,
                 const Stopwatch& invocation)
    : options_(options),
      folder_(folder),
      learner_(learner),
      state_(learner.state()),
      invocation_(invocation),
      reporter_(options, state_.step),
      elapsed_before_(state_.elapsed_s),
      saved_step_(state_.step) {}

std::string_view Trainer::reason_to_stop() const {
  const RunOptions& run = options_.run;
  if (const auto reason = reason_for_completion(run, state_); !reason.empty()) return reason;
  if (stop_signal() != 0) return kStoppedBySignal;
  return run.max_seconds && invocation_.seconds() >= *run.max_seconds ? "max_time" : "";
}

bool Trainer::is_time_for(std::int64_t interval) const {
  return interval > 0 && state_.step % interval == 0;
}

void Trainer::save() {
  folder_.save(learner_.checkpoint(), state_);
  saved_step_ = state_.step;
  since_save_ = {};
}

void Trainer::save_progress() {
  reporter_.report_training(state_);
  if (saved_step_ != state_.step) save();
}

void Trainer::validate() {
  const PassTotals totals = learner_.validate();
  const ValidationScore score{.xent = totals.cross_entropy(), .acc = totals.accuracy_percent()};
  if (!std::isfinite(score.xent)) {
    log::warning("The validation at step {} is left out: it has no finite loss", state_.step);
    state_.validation_due = false;
    return;
  }
  reporter_.report_validation(state_.step, totals);
  accept_validation(score);
}

void Trainer::accept_validation(const ValidationScore& score) {
  state_.validation_due = false;
  // The extra one at the end of an invocation would make a resumed run less patient.
  if (is_time_for(options_.run.valid_steps))
    state_.patience.add(score, options_.run.early_stopping);
  if (state_.best && score.xent >= state_.best->xent) return;
  state_.best = {.step = state_.step, .xent = score.xent};
  if (saved_step_ == state_.step) {
    folder_.tidy(state_);
  } else {
    save();
  }
}

void Trainer::count_skipped(StepResult result) {
  if (result == StepResult::updated) {
    not_finite_in_a_row_ = empty_in_a_row_ = 0;
    return;
  }
  const bool is_empty = result == StepResult::no_tokens;
  log::warning("Step {} makes no update: {}", state_.step,
               is_empty ? "all its pairs were skipped" : "its loss or gradient is not finite");
  if (!is_empty && ++not_finite_in_a_row_ == kMostNotFiniteInARow) {
    throw diverged(fmt::format("{} steps in a row were not finite", kMostNotFiniteInARow));
  }
  if (is_empty && ++empty_in_a_row_ == kMostEmptyInARow) {
    throw DataError(
        fmt::format("{} steps in a row had no pair that fits in memory; raise memory_limit, or use "
                    "filtertoolong, and run the command again",
                    kMostEmptyInARow));
  }
}

std::string_view Trainer::advance() {
  const RunOptions& run = options_.run;
  const StepOutcome outcome = learner_.take_step();
  state_.elapsed_s = elapsed_before_ + since_start_.seconds();
  reporter_.add_step(state_.step, outcome,
                     run.max_seconds
                         ? std::optional(std::max(*run.max_seconds - invocation_.seconds(), 0.0))
                         : std::nullopt);
  count_skipped(outcome.result);

  const std::string_view reason = reason_to_stop();
  const bool is_last = !reason.empty();
  state_.validation_due = learner_.validation_set() &&
                          (is_time_for(run.valid_steps) || (is_last && reason != kStoppedBySignal));
  if (is_last || is_time_for(run.report_steps)) reporter_.report_training(state_);
  const bool is_save_due = is_time_for(run.save_steps) ||
                           (run.save_seconds && since_save_.seconds() >= *run.save_seconds);
  // Saving comes first, so that nothing in validation can cost the steps before it. Weights that
  // have just given a loss that is not finite must not push good checkpoints out.
  if (is_last || (is_save_due && not_finite_in_a_row_ == 0)) save();
  if (state_.validation_due) validate();
  return is_last ? reason : reason_for_completion(run, state_);
}

std::string_view Trainer::train() {
  if (const auto score = reporter_.kept_validation(); score && state_.validation_due)
    accept_validation(*score);
  if (state_.validation_due) validate();
  // However short max_time is, an invocation makes progress.
  std::string_view reason = reason_for_completion(options_.run, state_);
  if (!reason.empty())
    log::info("No steps remain: the run is at step {}; raise {} to go on", state_.step, reason);
  while (reason.empty()) reason = advance();
  return reason;
}

int Trainer::run() {
  folder_.set_aside_later_checkpoints(state_.step);
  folder_.tidy(state_);
  catch_stop_signals();
  if (reason_for_completion(options_.run, state_).empty())
    log::info("Start training at step {}", state_.step + 1);
  std::string_view reason;
  try {
    reason = train();
  } catch (const Interrupted&) {
    reason = kStoppedBySignal;
  } catch (const DataError&) {
    // The data has failed, and the steps so far are sound.
    save_progress();
    throw;
  }
  save_progress();
  learner_.loader().report("Training data, all buckets read");
  reporter_.report_end(state_, reason);
  return reason == kStoppedBySignal ? stop_signal() : 0;
}

}  // namespace onmt
