// The training loop: step, report, save, validate, and decide when to stop.

#include <algorithm>
#include <cmath>

#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/runtime/long_work.h"
#include "onmt/train/report/reporter.h"
#include "onmt/train/training_run.h"

namespace onmt {
namespace {

constexpr int kMostNotFiniteInARow = 5;
// Steps whose pairs were all skipped cost no time, and a few in a row are to be expected among long
// documents.
constexpr int kMostEmptyInARow = 100;
constexpr std::string_view kStoppedBySignal = "signal";

// Every rank runs one on its training thread.
class Trainer {
 public:
  Trainer(TrainingRun& training, const RunFolder* folder, const Stopwatch& invocation)
      : training_(training),
        options_(training.options),
        learner_(training.learner),
        ranks_(training.ranks),
        state_(training.state),
        invocation_(invocation),
        saver_(folder, state_, [&training] { return training.checkpoint(); }),
        reporter_(options_, state_, training.memory.budget(), ranks_.is_first(),
                  training.began_from_other_run),
        elapsed_before_(state_.elapsed_s),
        first_step_(state_.step),
        is_new_run_(state_.step == 0 || training.began_from_other_run) {}

  int run() {
    catch_stop_signals();
    ranks_.leave_time_to_save();
    std::string_view reason;
    try {
      try {
        reason = train();
      } catch (const Interrupted&) {
        reason = kStoppedBySignal;
      }
      reporter_.report_training(state_);
      if (!has_only_skipped()) saver_.save();
      if (not_finite_in_a_row_ == 0) saver_.prune();
    } catch (const Diverged&) {
      end_after_failure(/*is_sound=*/false);
      throw;
    } catch (const std::exception&) {
      end_after_failure(/*is_sound=*/!has_only_skipped());
      throw;
    }
    learner_.loader().report("Training data, all buckets read");
    learner_.loader().report_mix();
    log::info("Waited {:.1f} s for data, {:.1f}% of the time", learner_.loader().wait_seconds(),
              100 * learner_.loader().wait_seconds() / since_start_.seconds());
    reporter_.report_end(state_, reason);
    return reason == kStoppedBySignal ? stop_signal() : 0;
  }

 private:
  // Why no further step should start; empty if one should. The ranks agree on it.
  [[nodiscard]] std::string_view reason_to_stop() {
    const RunOptions& run = options_.run;
    if (const auto reason = reason_for_completion(run, state_); !reason.empty()) return reason;
    if (ranks_.agree_on_stop() != 0) return kStoppedBySignal;
    return run.max_seconds && ranks_.gather(invocation_.seconds())[0] >= *run.max_seconds
               ? "max_time"
               : "";
  }

  // Whether the run has taken steps, and none of them made an update. Such weights are neither
  // validated nor saved, so the same command starts anew once the cause is mended.
  [[nodiscard]] bool has_only_skipped() const {
    return is_new_run_ && state_.skipped_steps > 0 &&
           state_.skipped_steps == state_.step - first_step_;
  }

  [[nodiscard]] bool is_time_for(std::int64_t interval) const {
    return interval > 0 && state_.step % interval == 0;
  }

  [[noreturn]] void give_up(std::string_view finding) {
    // Only rank 0 may throw. If it learnt of a failure from another rank, it would take its own
    // weights for sound and save them.
    if (!ranks_.is_first()) Watchdog::await_end();
    saver_.set_aside_current_weights();
    throw Diverged(finding);
  }

  void add_translation_scores(const ValidationSet& set, ValidationScore& score) {
    const std::vector<Metric>& metrics = options_.validation.translation_metrics;
    if (metrics.empty()) return;
    const TranslatedValidation translated = training_.validator.translate(set, state_.step);
    reporter_.report_translation(translated);
    if (std::ranges::count(metrics, Metric::bleu) > 0) score.bleu = translated.counts.bleu();
    if (std::ranges::count(metrics, Metric::chrf) > 0) score.chrf = translated.counts.chrf();
  }

  // Validates on all sets, and returns the first set's score. If that is not finite, nothing is
  // reported.
  ValidationScore score_and_report() {
    std::vector<SetResult> results;
    for (const ValidationSet& set : training_.validation_sets) {
      const PassTotals totals = training_.validator.score(set);
      ValidationScore score{.xent = totals.cross_entropy(),
                            .acc = totals.accuracy_percent(),
                            .tgt_tokens = totals.loss.tokens};
      if (results.empty() && !std::isfinite(score.xent)) return score;
      if (std::isfinite(score.xent)) add_translation_scores(set, score);
      results.push_back({.corpus = set.corpus().options.name, .totals = totals, .score = score});
    }
    reporter_.report_validation(state_.step, results);
    return results[0].score;
  }

  // The score of train_from's weights counts neither for the best checkpoint nor for early
  // stopping, since this run has no checkpoint of them.
  void report_starting_score() {
    log::info("Validating the starting weights");
    if (const ValidationScore score = score_and_report(); std::isfinite(score.xent)) {
      state_.starting_score = score;
    } else {
      log::warning("The starting weights have no finite validation loss");
    }
  }

  void validate() {
    const ValidationScore score = score_and_report();
    if (std::isfinite(score.xent)) {
      const bool is_mixed = state_.position.pairs_trained.size() > 1;
      if (is_mixed && reason_to_stop().empty()) learner_.loader().report_mix();
      accept_validation(score);
      return;
    }
    if (score.tgt_tokens > 0 && !reason_for_completion(options_.run, state_).empty())
      give_up("the last validation has no finite loss");
    log::warning("The validation at step {} is left out: it has no finite loss", state_.step);
    state_.validation_due = false;
  }

  void accept_validation(const ValidationScore& score) {
    state_.validation_due = false;
    if (state_.best && state_.best->score.tgt_tokens != score.tgt_tokens) {
      log::warning(
          "The validation set had {} tokens and now has {}, so earlier scores do not count",
          state_.best->score.tgt_tokens, score.tgt_tokens);
      state_.best.reset();
      state_.patience = {};
    }
    const Metric metric = options_.validation.chooses_best;
    if (state_.best && !value_of(state_.best->score, metric)) {
      log::warning("Earlier validations have no comparable {}, so they do not count",
                   name_of(metric));
      state_.best.reset();
    }
    // Counting the validation that ends an invocation would make a resumed run less patient.
    if (!state_.validation_is_extra) state_.patience.add(score, options_.run.early_stopping);
    if (state_.best) {
      const ValidationScore& best = state_.best->score;
      const bool ties = value_of(score, metric) == value_of(best, metric);
      if (!is_better(score, best, ties ? Metric::perplexity : metric)) return;
    }
    state_.best = {.step = state_.step, .score = score};
    saver_.save();
  }

  void count_result(StepResult result) {
    if (result == StepResult::updated) {
      not_finite_in_a_row_ = empty_in_a_row_ = 0;
      saver_.note_update();
      return;
    }
    const bool is_empty = result == StepResult::no_tokens;
    if (!log::is_muted()) {
      log::repeated_warning("steps without an update",
                            fmt::format("Step {} makes no update: {}", state_.step,
                                        is_empty ? "all its pairs were skipped"
                                                 : "its loss or gradient is not finite"));
    }
    if (is_empty && ++empty_in_a_row_ == kMostEmptyInARow) {
      throw RunError(fmt::format(
          "{} steps in a row had no pair that fits in memory; raise memory_limit, or use "
          "filtertoolong, and run the command again",
          kMostEmptyInARow));
    }
    // A run must not end as a success in the middle of such a series.
    const int most = reason_for_completion(options_.run, state_).empty() ? kMostNotFiniteInARow : 2;
    if (!is_empty && ++not_finite_in_a_row_ >= most)
      give_up(fmt::format("{} steps in a row were not finite", not_finite_in_a_row_));
  }

  // Takes one step with all that is due after it. Returns the reason to stop, if there is one.
  std::string_view advance() {
    const RunOptions& run = options_.run;
    const std::uint64_t epochs_before = state_.position.epochs;
    const StepOutcome outcome = learner_.take_step();
    const auto ends_epochs = [&](std::uint64_t interval) {
      return interval > 0 && state_.position.epochs / interval > epochs_before / interval;
    };
    state_.elapsed_s = elapsed_before_ + since_start_.seconds();
    reporter_.add_step(state_.step, learner_.last_step(), outcome,
                       run.max_seconds
                           ? std::optional(std::max(*run.max_seconds - invocation_.seconds(), 0.0))
                           : std::nullopt);
    const std::string_view reason = reason_to_stop();
    const bool is_last = !reason.empty();
    state_.validation_is_extra = !is_time_for(run.valid_steps) && !ends_epochs(run.valid_epochs);
    state_.validation_due =
        !training_.validation_sets.empty() &&
        (!state_.validation_is_extra || (is_last && reason != kStoppedBySignal));
    count_result(outcome.result);
    if (has_only_skipped()) {
      if (!is_last || reason == kStoppedBySignal) return reason;
      if (!ranks_.is_first()) Watchdog::await_end();
      throw RunError(fmt::format(
          "none of the {} steps made an update, so there is no model; {}", state_.skipped_steps,
          state_.skipped_pairs > 0 ? "raise memory_limit, or use filtertoolong"
                                   : "their loss or gradient was not finite"));
    }

    if (is_last || is_time_for(run.report_steps)) reporter_.report_training(state_);
    const bool is_save_due = is_time_for(run.save_steps) || ends_epochs(run.save_epochs) ||
                             (run.save_seconds && saver_.seconds_since_save() >= *run.save_seconds);
    // Saving comes first, so that nothing in validation can cost the steps before it.
    if (is_last || (is_save_due && not_finite_in_a_row_ == 0)) saver_.save();
    if (state_.validation_due) validate();
    return is_last ? reason : reason_for_completion(run, state_);
  }

  // Takes steps until the run stops, and returns the reason.
  std::string_view train() {
    // If the metrics file has the validation that is due, it need not be repeated.
    auto kept = state_.scoring_has_changed ? std::nullopt : reporter_.kept_validation();
    kept = ranks_.gather(kept)[0];
    if (kept && state_.validation_due &&
        std::ranges::all_of(
            options_.validation.translation_metrics,
            [score = *kept](Metric metric) { return value_of(score, metric).has_value(); }))
      accept_validation(*kept);
    if (state_.validation_due) validate();
    if (training_.began_from_other_run && !training_.validation_sets.empty())
      report_starting_score();
    // However short max_time is, an invocation makes progress.
    std::string_view reason = reason_for_completion(options_.run, state_);
    if (reason.empty()) {
      log::info("Start training at step {}", state_.step + 1);
    } else {
      log::info("No steps remain: the run is at step {}; raise {} to go on", state_.step, reason);
    }
    while (reason.empty()) reason = advance();
    return reason;
  }

  // Saves if the weights are sound, and reports. It throws nothing, which would hide the failure.
  void end_after_failure(bool is_sound) {
    try {
      if (is_sound && !saver_.has_failed()) saver_.save();
      reporter_.report_training(state_);
      reporter_.report_end(state_, "error");
    } catch (const std::exception& error) {
      log::warning("While stopping: {}", error.what());
    }
  }

  TrainingRun& training_;
  const TrainOptions& options_;
  Learner& learner_;
  Ranks& ranks_;
  RunState& state_;
  const Stopwatch& invocation_;
  Saver saver_;
  Reporter reporter_;
  Stopwatch since_start_;
  double elapsed_before_;
  std::int64_t first_step_;
  bool is_new_run_;
  int not_finite_in_a_row_ = 0;
  int empty_in_a_row_ = 0;
};

}  // namespace

std::string_view reason_for_completion(const RunOptions& run, const RunState& state) {
  if (run.train_steps && state.step >= *run.train_steps) return "train_steps";
  if (run.train_epochs && state.position.epochs >= *run.train_epochs) return "train_epochs";
  return state.patience.has_run_out(run.early_stopping) ? "early_stopping" : "";
}

int run_training_loop(TrainingRun& training, const RunFolder* folder, const Stopwatch& invocation) {
  return Trainer(training, folder, invocation).run();
}

}  // namespace onmt
