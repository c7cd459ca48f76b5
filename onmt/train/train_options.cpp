#include "onmt/train/train_options.h"

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/recipe/presets.h"
#include "onmt/options/recipe.h"

namespace onmt {
namespace {

// An interval in epochs replaces the one in steps, unless the user has set that too.
std::int64_t steps_between(const Settings& settings, const std::string& name) {
  const std::string key = name + "_steps";
  return settings.has(name + "_epochs") && !settings.is_given(key) ? 0 : settings.integer(key);
}

void read_end_of_run(const Settings& settings, RunOptions& run) {
  if (settings.boolean("single_pass")) {
    for (const std::string_view key : {"train_steps", "train_epochs"}) {
      if (settings.is_given(key)) log::warning("{} has no effect: single_pass ends the run", key);
    }
    run.train_epochs = 1;
    return;
  }
  if (settings.has("train_epochs")) run.train_epochs = settings.count("train_epochs");
  const bool counts_steps = !run.train_epochs || settings.is_given("train_steps");
  if (counts_steps && settings.integer("train_steps") > 0) {
    run.train_steps = settings.integer("train_steps");
  }
}

// So that all corpora end together.
void weigh_by_size(std::vector<CorpusOptions>& corpora) {
  for (CorpusOptions& corpus : corpora) {
    if (!corpus.is_trained_on()) continue;
    if (corpus.weight != 1) {
      log::warning("The weight of corpus {} has no effect: single_pass sees each pair once",
                   corpus.name);
    }
    corpus.is_weighed_by_size = true;
  }
}

RunOptions run_options(const Settings& settings) {
  RunOptions run{.save_model = settings.text("save_model"),
                 .is_dry = settings.boolean("dry_run"),
                 .valid_steps = steps_between(settings, "valid"),
                 .valid_epochs = settings.count_or("valid_epochs", 0),
                 .save_steps = steps_between(settings, "save_checkpoint"),
                 .save_epochs = settings.count_or("save_checkpoint_epochs", 0),
                 .save_seconds = parse_seconds(settings.text_or("save_checkpoint_time", "")),
                 .report_steps = settings.integer("report_every"),
                 .early_stopping = early_stopping_options(settings)};
  if (settings.has("train_from")) {
    run.train_from = settings.text("train_from");
    const std::string& reset = settings.text("reset_optim");
    run.inherits = {.moments = reset != "states" && reset != "all", .step = reset != "all"};
    run.overrides_model = settings.boolean("override_opts");
    run.updates_vocabulary = settings.boolean("update_vocab");
  } else if (settings.text_or("preset", "") == finetune_preset().name) {
    throw UsageError("preset finetune has no model of its own; name one with train_from");
  } else {
    warn_of_idle(settings, "reset_optim override_opts update_vocab", "it is for train_from");
  }
  if (settings.boolean("tensorboard")) {
    run.tensorboard_folder = settings.text("tensorboard_log_dir");
  } else {
    warn_of_idle(settings, "tensorboard_log_dir", "tensorboard is off");
  }
  if (!run.save_model.has_filename()) {
    throw UsageError(
        fmt::format("save_model is a prefix, not a folder; try {}model", run.save_model.string()));
  }
  read_end_of_run(settings, run);
  if (settings.has("max_time")) run.max_seconds = parse_seconds(settings.text("max_time"));
  if (settings.integer("keep_checkpoint") == 0) {
    throw UsageError("keep_checkpoint is 0, which would leave no model; use 1 or more, or -1");
  }
  if (settings.integer("keep_checkpoint") > 0) {
    run.keep_checkpoints = settings.count("keep_checkpoint");
  }
  return run;
}

BatchLimit valid_batch_limit(const Settings& settings, const BatchLimit& training) {
  const BatchLimit limit =
      batch_limit(settings, "valid_batch_size",
                  settings.text_or("valid_batch_type", settings.text("batch_type")));
  return !settings.has("valid_batch_size") && limit.unit == training.unit ? training : limit;
}

void warn_of_likely_mistakes(const TrainOptions& options) {
  constexpr std::size_t kFewTokens = 256;
  const BatchLimit& batch = options.loader.batch;
  if (batch.unit == BatchUnit::tokens && batch.size < kFewTokens) {
    log::warning("batch_size {} counts tokens, which is only a few sentences; 4096 is usual",
                 batch.size);
  }
  if (options.optimizer.kind == OptimizerKind::adam &&
      options.schedule.method == DecayMethod::stepwise && options.schedule.learning_rate >= 0.1) {
    log::warning("Adam rarely learns at a constant rate of {}; learning_rate 0.001 is usual",
                 options.schedule.learning_rate);
  }
  if (!options.model.rnn && options.optimizer.kind == OptimizerKind::sgd &&
      options.schedule.learning_rate >= 1) {
    log::warning(
        "A Transformer rarely learns with SGD at rate {}; use a preset, or optim: adam "
        "with decay_method: noam",
        options.schedule.learning_rate);
  }
}

}  // namespace

std::optional<Lineage> lineage_of(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  if (!settings.has("train_from")) return std::nullopt;
  return Lineage{.save_model = settings.text("save_model"),
                 .train_from = settings.text("train_from")};
}

TrainOptions train_options(Recipe& recipe) {
  TrainOptions options{.data = data_options(recipe)};
  const Settings& settings = recipe.settings;
  options.model = read_model_spec(settings);
  options.init = init_options(settings);
  options.embeddings = pretrained_embeddings(settings);
  options.tuning = tuning_options(settings);
  options.loader = {.batch = batch_limit(settings, "batch_size", settings.text("batch_type")),
                    .bucket_size = settings.count("bucket_size"),
                    .workers = std::max<std::size_t>(settings.count("num_workers"), 1)};
  options.valid_batch = valid_batch_limit(settings, options.loader.batch);
  options.loader.batch.multiple = settings.count("batch_size_multiple");
  options.validation = validation_options(settings);
  options.batches_per_rank = accumulation(settings);
  options.loss = loss_options(settings);
  options.optimizer = optimizer_options(settings);
  options.run = run_options(settings);
  // The base has none for the adapters.
  if (options.tuning.lora) options.run.inherits.moments = false;
  if (options.model.rnn && options.tuning.recomputation == Recomputation::always)
    warn_of_idle(settings, "activation_checkpointing use_ckpting", "an RNN recomputes nothing");
  options.schedule = schedule_options(settings, options.model, options.run.train_steps);
  if (settings.boolean("single_pass")) weigh_by_size(options.data.corpora);
  options.device = training_device_options(settings);
  options.ranks = rank_options(settings);
  if (settings.integer("seed") >= 0) options.seed = settings.count("seed");
  const bool stops_early = options.run.early_stopping.patience > 0;
  if ((stops_early || !options.validation.translation_metrics.empty()) &&
      std::ranges::none_of(options.data.corpora, &CorpusOptions::is_validation)) {
    throw UsageError(
        fmt::format("{} needs validation; add a corpus named valid to data, or set valid_split",
                    stops_early ? "early_stopping" : "valid_metrics"));
  }
  options.resolved = settings.all();
  warn_of_likely_mistakes(options);
  return options;
}

}  // namespace onmt
