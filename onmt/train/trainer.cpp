#include "onmt/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/errors.h"
#include "onmt/log/log.h"
#include "onmt/train/schedule.h"
#include "onmt/train/stop_signal.h"

namespace onmt {
namespace {

constexpr int kMostSkippedInARow = 5;
constexpr std::string_view kStoppedBySignal = "signal";

ModelDescription describe(const TrainOptions& options, const TextCoding& coding) {
  ModelDescription description{.options = options.model,
                               .vocabularies = coding.vocabularies,
                               .pipeline = options.data.translation_pipeline()};
  description.pipeline.subword_models = coding.subword_models;
  return description;
}

std::unique_ptr<Transformer> make_trainable_model(const ModelDescription& description,
                                                  at::ScalarType operand_type) {
  auto model = description.make_model(operand_type);
  model->parameters().make_trainable();
  return model;
}

[[noreturn]] void stop_diverged(std::string_view finding) {
  throw RunError(
      fmt::format("training has diverged: {}. The checkpoints are intact; lower "
                  "learning_rate or max_grad_norm and run the command again",
                  finding));
}

}  // namespace

Trainer::Trainer(const TrainOptions& options, const RunFolder& folder, RunStart start,
                 at::ScalarType operand_type)
    : options_(options),
      folder_(folder),
      data_(std::move(start.data)),
      state_(std::move(start.state)),
      description_(describe(options, data_.coding)),
      model_(make_trainable_model(description_, operand_type)),
      optimizer_(options.optimizer, model_->parameters()),
      saved_step_(state_.step) {
  if (start.checkpoint) {
    optimizer_.read_state(*start.checkpoint);
    read_weights(*start.checkpoint, model_->parameters());
  } else {
    model_->parameters().initialize(options.init, state_.seed);
  }
  log::info("Model: Transformer with {} + {} layers of width {}, {} parameters; seed {}",
            options.model.encoder_layers, options.model.decoder_layers, options.model.hidden_size,
            model_->parameters().element_count(), state_.seed);
  state_.options = options.resolved;
  for (const Corpus& corpus : data_.corpora) {
    state_.corpus_digests[corpus.options.name] = corpus.stored.digest();
    if (corpus.options.is_validation())
      validator_.emplace(corpus, data_.coding.vocabularies, options.valid_batch);
  }
  if (!validator_) log::info("There is no corpus named valid, so nothing is validated");
  loader_.emplace(data_, options.loader, state_.seed, state_.position);
}

std::string_view Trainer::reason_to_stop(const Stopwatch& invocation) const {
  const RunOptions& run = options_.run;
  if (run.train_steps && state_.step >= *run.train_steps) return "train_steps";
  if (stop_signal() != 0) return kStoppedBySignal;
  if (run.max_seconds && invocation.seconds() >= *run.max_seconds) return "max_time";
  return {};
}

StepOutcome Trainer::take_step() {
  const Stopwatch watch;
  const double waited_before = loader_->wait_seconds();
  std::vector<EncodedPairs> batches(options_.batches_per_step);
  for (EncodedPairs& batch : batches) batch = loader_->next();
  ++state_.step;
  StepOutcome outcome{
      .totals = accumulate_gradients(*model_, batches, data_.coding.vocabularies.target.specials(),
                                     options_.loss, state_.seed, state_.step),
      .gradient_norm = optimizer_.gradient_norm(),
      .data_wait_seconds = loader_->wait_seconds() - waited_before};
  outcome.skipped =
      !std::isfinite(outcome.gradient_norm) || !std::isfinite(outcome.totals.cross_entropy());
  if (outcome.skipped) {
    optimizer_.discard_gradients();
    ++state_.skipped_steps;
    log::warning("Step {} is skipped: its loss or gradient is not finite", state_.step);
    if (++skipped_in_a_row_ == kMostSkippedInARow) {
      stop_diverged(fmt::format("{} steps in a row were not finite", kMostSkippedInARow));
    }
  } else {
    optimizer_.update(learning_rate(options_.schedule, state_.step), outcome.gradient_norm);
    skipped_in_a_row_ = 0;
  }
  outcome.seconds = watch.seconds();
  return outcome;
}

void Trainer::save() {
  for (const ops::Parameter& parameter : model_->parameters().all()) {
    if (!std::isfinite(ops::sum_of_squares(parameter.value))) {
      stop_diverged(fmt::format("{} has overflowed at step {}", parameter.name, state_.step));
    }
  }
  state_.position = loader_->position();
  TensorFileContent content = describe_model(description_, model_->parameters());
  optimizer_.add_state_to(content);
  folder_.save(std::move(content), state_);
  saved_step_ = state_.step;
}

void Trainer::validate(Reporter& reporter) {
  const auto totals = validator_ ? validator_->validate(*model_) : std::nullopt;
  if (!totals) return;
  reporter.report_validation(state_.step, *totals);
  accept_validation(totals->cross_entropy());
}

void Trainer::accept_validation(double xent) {
  state_.validation_due = false;
  if (!std::isfinite(xent) || (state_.best && xent >= state_.best->xent)) return;
  state_.best = {.step = state_.step, .xent = xent};
  if (saved_step_ == state_.step) {
    folder_.tidy(state_);
  } else {
    save();
  }
}

int Trainer::run(const Stopwatch& invocation) {
  const RunOptions& run = options_.run;
  const Stopwatch watch;
  const double elapsed_before = state_.elapsed_s;
  Reporter reporter(options_, state_.step);
  catch_stop_signals();
  if (const auto xent = reporter.kept_validation(); xent && state_.validation_due)
    accept_validation(*xent);
  if (state_.validation_due) validate(reporter);

  std::string_view reason = reason_to_stop(invocation);
  if (reason == "train_steps") {
    log::info("No steps remain: the run is at step {}; raise train_steps to go on", state_.step);
  }
  // However short max_time is, an invocation makes progress.
  if (reason == "max_time") reason = {};
  while (reason.empty()) {
    const StepOutcome outcome = take_step();
    state_.elapsed_s = elapsed_before + watch.seconds();
    reporter.add_step(state_.step, outcome,
                      run.max_seconds
                          ? std::optional(std::max(*run.max_seconds - invocation.seconds(), 0.0))
                          : std::nullopt);
    reason = reason_to_stop(invocation);
    const auto is_time_for = [&](std::int64_t interval) {
      return interval > 0 && state_.step % interval == 0;
    };
    const bool is_last = !reason.empty();
    state_.validation_due =
        validator_ && (is_time_for(run.valid_steps) || (is_last && reason != kStoppedBySignal));
    if (is_last || is_time_for(run.report_steps)) reporter.report_training(state_);
    // Saving comes first, so that nothing in validation can cost the steps before it.
    if (is_last || is_time_for(run.save_steps)) save();
    if (state_.validation_due) validate(reporter);
    if (!is_last && stop_signal() != 0) {
      reason = kStoppedBySignal;
      if (saved_step_ != state_.step) save();
    }
  }
  loader_->report("Training data, all buckets read");
  reporter.report_end(state_, stop_signal() != 0 ? kStoppedBySignal : reason);
  return stop_signal();
}

}  // namespace onmt
