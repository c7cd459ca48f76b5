#include "onmt/train/options/train_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/options/fields.h"
#include "onmt/log/log.h"
#include "onmt/model/spec_options.h"
#include "transforms/text/prompt.h"

namespace onmt {
namespace {

Fields<RunOptions> run_fields() {
  using namespace option_kinds;
  return {
      field("save_model", &RunOptions::save_model,
            "Prefix of the checkpoints and the metrics file."),
      field(
          "train_from", &RunOptions::train_from,
          "Start a new run from this checkpoint's model, weights, vocabulary, optimizer and step. "
          "Checkpoints under save_model win over it."),
      choice("reset_optim", "none", "none keep_states states all",
             "With train_from: states leaves out the optimizer's moments, keep_states its options, "
             "and all both of these and the step."),
      boolean("override_opts", "false",
              "With train_from: the model options and transforms that the recipe states win over "
              "the checkpoint's, if the weights still fit."),
      boolean("update_vocab", "false",
              "With train_from: use the recipe's vocabulary. Tokens that the checkpoint has keep "
              "their weights."),
      field("dry_run", &RunOptions::is_dry,
            "Train a few steps, save nothing, and report the memory, time and disk that the run "
            "needs."),
      integer("train_steps", "100000", kOrMinusOne,
              "The step at which training ends; 0 and -1 are no limit."),
      integer("train_epochs", "", kPositive,
              "End after this many passes of the corpus that takes longest at its weight. "
              "train_steps then counts only if you set it."),
      boolean("single_pass", "false",
              "End when every pair has been seen once, whatever the weights and train_steps."),
      duration("time_budget",
               "The presets auto and student plan the run to end within this time, preprocessing "
               "and a teacher included. Unset: "
               "it trains for as long as the data repays."),
      duration("max_time", "Save and stop this long after the command started."),
      field("save_checkpoint_steps", &RunOptions::save_steps,
            "Save every N steps; 0 is never. A run also saves at each best validation and at the "
            "end."),
      integer("save_checkpoint_epochs", "", kPositive,
              "Save every N epochs. save_checkpoint_steps then counts only if you set it."),
      duration("save_checkpoint_time", "Also save when this long has passed since the last save."),
      integer("keep_checkpoint", "-1", kOrMinusOne,
              "Keep the newest N checkpoints and the best; -1 keeps all."),
      field("report_every", &RunOptions::report_steps, kPositive,
            "Steps between log and metrics lines."),
      boolean("tensorboard", "false", "Write TensorBoard event files."),
      path("tensorboard_log_dir", "runs/onmt",
           "Each run gets a folder for its event files in this one."),
  };
}

std::vector<OptionSpec> joined_rows(std::initializer_list<std::vector<OptionSpec>> parts) {
  std::vector<OptionSpec> rows;
  for (const auto& part : parts) rows.insert(rows.end(), part.begin(), part.end());
  return rows;
}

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
  const bool counts_steps =
      !run.train_epochs || run.plans_itself || settings.is_given("train_steps");
  if (counts_steps && settings.integer("train_steps") > 0) {
    run.train_steps = settings.integer("train_steps");
  }
}

// With single_pass, each corpus is drawn in proportion to its size, so that all end together.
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

void refuse_what_cannot_be_planned(const Settings& settings, const RunOptions& run) {
  const auto refuse_if = [](bool applies, std::string_view what) {
    if (applies) throw UsageError(fmt::format("preset auto cannot plan {}", what));
  };
  refuse_if(settings.boolean("single_pass"), "a single_pass; set train_epochs: 1 instead");
  refuse_if(settings.numbers("accum_steps").size() > 1,
            "steps that change their size; give one accum_count");
  refuse_if(run.train_from && run.inherits.step,
            "a run that goes on with the steps of train_from; remove reset_optim");
}

RunOptions run_options(const Settings& settings) {
  RunOptions run = run_fields().read(settings);
  run.valid_steps = steps_between(settings, "valid");
  run.valid_epochs = settings.count_or("valid_epochs", 0);
  run.save_steps = steps_between(settings, "save_checkpoint");
  run.save_epochs = settings.count_or("save_checkpoint_epochs", 0);
  run.save_seconds = parse_seconds(settings.text_or("save_checkpoint_time", ""));
  run.early_stopping = early_stopping_options(settings);
  if (run.train_from) {
    const std::string& reset = settings.text("reset_optim");
    run.inherits = {.moments = reset != "states" && reset != "all", .step = reset != "all"};
    run.overrides_model = settings.boolean("override_opts");
    run.updates_vocabulary = settings.boolean("update_vocab");
  } else if (settings.text_or("preset", "") == "finetune") {
    throw UsageError("preset finetune has no model of its own; name one with train_from");
  } else {
    warn_of_idle(settings, "reset_optim override_opts update_vocab", "it is for train_from");
  }
  if (settings.boolean("tensorboard")) {
    run.tensorboard_folder = settings.text("tensorboard_log_dir");
  } else {
    warn_of_idle(settings, "tensorboard_log_dir", "tensorboard is off");
  }
  run.save_model = as_prefix(run.save_model, "model");
  run.plans_itself = has_planned_preset(settings);
  run.plans_student = settings.text_or("preset", "") == "student";
  run.budget_seconds = parse_seconds(settings.text_or("time_budget", ""));
  if (run.budget_seconds && !run.plans_itself)
    throw UsageError("time_budget needs preset: auto; max_time stops any run, but plans nothing");
  if (run.plans_itself) refuse_what_cannot_be_planned(settings, run);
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

PretrainedEmbeddings pretrained_embeddings(const Settings& settings) {
  PretrainedEmbeddings embeddings;
  for (const Side side : kSides) {
    const std::string key = side_name(side) + "_embeddings";
    if (settings.has(key) && settings.has("both_embeddings"))
      throw UsageError(fmt::format("set both_embeddings or {}, not both", key));
    embeddings.files[side] = settings.text_or(key, settings.text_or("both_embeddings", ""));
  }
  const auto& [source, target] = embeddings.files;
  if (settings.boolean("share_embeddings") && !source.empty() && !target.empty() &&
      source != target)
    throw UsageError("share_embeddings makes one table; give one file, as both_embeddings");
  if (source.empty() && target.empty()) {
    warn_of_idle(settings, "embeddings_type", "no file of embeddings is given");
  } else if (settings.has("train_from")) {
    warn_of_idle(settings, "both_embeddings src_embeddings tgt_embeddings",
                 "the weights are those of train_from");
  }
  if (settings.has("embeddings_type"))
    embeddings.has_header = settings.text("embeddings_type") == "word2vec";
  return embeddings;
}

void warn_of_likely_mistakes(const TrainOptions& options) {
  constexpr std::size_t kFewTokens = 256;
  const BatchLimit& batch = options.loader.batch;
  if (batch.unit == BatchUnit::tokens && batch.size < kFewTokens) {
    log::warning("batch_size {} counts tokens, which is only a few sentences; 4096 is usual",
                 batch.size);
  }
  if (options.optimizer.name == "adam" && options.schedule.method == DecayMethod::stepwise &&
      options.schedule.learning_rate >= 0.1) {
    log::warning("Adam rarely learns at a constant rate of {}; learning_rate 0.001 is usual",
                 options.schedule.learning_rate);
  }
  if (options.optimizer.name == "muon" && options.tuning.lora)
    log::warning("optim muon leaves LoRA's adapters to Adam, and without weight_decay");
  if (!options.model.rnn && options.optimizer.name == "sgd" &&
      options.schedule.learning_rate >= 1) {
    log::warning(
        "A Transformer rarely learns with SGD at rate {}; use a preset, or optim: adam "
        "with decay_method: noam",
        options.schedule.learning_rate);
  }
}

// A preset's early stopping gives way, and what the user asked for is refused.
void do_without_validation(const Settings& settings, TrainOptions& options) {
  constexpr std::string_view kAdvice = "add a corpus named valid to data, or set valid_split";
  const bool stops_early = options.run.early_stopping.patience > 0;
  if (stops_early && settings.is_given("early_stopping"))
    throw UsageError(fmt::format("early_stopping needs validation; {}", kAdvice));
  if (!options.validation.translation_metrics.empty() &&
      (settings.is_given("valid_metrics") || settings.is_given("early_stopping_criteria")))
    throw UsageError(fmt::format("valid_metrics needs validation; {}", kAdvice));
  if (!stops_early) return;
  log::warning("Without validation the run cannot stop early or choose its best checkpoint; {}",
               kAdvice);
  options.run.early_stopping.patience = 0;
}

void suit_kind_of_model(const Settings& settings, TrainOptions& options) {
  const bool is_language_model = options.model.is_language_model();
  options.loader.batch.joins_sides = options.valid_batch.joins_sides = is_language_model;
  for (const CorpusOptions& corpus : options.data.corpora) {
    const bool is_plain = corpus.input.format == &plain_format();
    if (!is_language_model && (is_plain || corpus.pipeline.uses(kPrompt))) {
      throw UsageError(fmt::format("corpus {}: {} is for a language model; set model_task: lm",
                                   corpus.name, is_plain ? "path_txt" : "the transform prompt"));
    }
    if (is_plain && corpus.is_validation() && !options.validation.translation_metrics.empty()) {
      throw UsageError(fmt::format("valid_metrics needs translations, and corpus {} is plain text",
                                   corpus.name));
    }
  }
  if (is_language_model && settings.boolean("add_source_eos"))
    throw UsageError("add_source_eos would end a language model's prompt; remove it");
}

void choose_aligned_corpora(const GuidanceOptions& guidance, std::vector<CorpusOptions>& corpora) {
  bool is_any_trained_on = false;
  for (CorpusOptions& corpus : corpora) {
    corpus.uses_alignments = guidance.weight > 0 && corpus.input.has_alignments();
    is_any_trained_on |= corpus.uses_alignments && corpus.is_trained_on();
  }
  if (guidance.learns_links) return;
  if (guidance.weight > 0 && !is_any_trained_on) {
    throw UsageError(
        "lambda_align needs word alignments; give a training corpus path_align, or give "
        "onmt-preprocess train_align, or set learn_alignments");
  }
  for (const CorpusOptions& corpus : corpora) {
    if (guidance.weight == 0 && corpus.input.has_alignments()) {
      log::warning("The alignments of corpus {} have no effect: lambda_align is 0", corpus.name);
    } else if (guidance.weight > 0 && corpus.is_trained_on() && !corpus.uses_alignments) {
      log::warning("Corpus {} has no alignments, so lambda_align leaves it out", corpus.name);
    }
  }
}

}  // namespace

std::vector<OptionSpec> learning_rows() {
  using namespace option_kinds;
  return joined_rows(
      {optimizer_rows(),
       loss_rows(),
       average_decay_rows(),
       {integer("bidirectional_steps", "0", {},
                "In so many first steps, half of the pairs are trained on from target to source. "
                "It needs share_vocab."),
        choice("model_dtype", "auto", "auto fp32 bf16 fp16 int16",
               "Type of the matrix products; weights stay fp32. auto is bf16 where the device has "
               "it, else int16 on a processor where that is faster, else fp32. fp16 is for older "
               "GPUs, "
               "and scales the loss; on the CPU it counts as auto."),
        integer("seed", "-1", {.min = -1, .max = 0x1p53},
                "-1 draws one, which is logged and saved.")}});
}

std::vector<OptionSpec> run_rows() {
  return run_fields().options();
}

std::vector<OptionSpec> validation_rows() {
  using option_kinds::integer;
  return joined_rows(
      {{integer("valid_steps", "10000", kPositive, "Validate every N steps, and at the end."),
        integer("valid_epochs", "", kPositive,
                "Validate every N epochs. valid_steps then counts only if you set it.")},
       validation_score_rows(),
       early_stopping_rows()});
}

std::vector<OptionSpec> embedding_rows() {
  using namespace option_kinds;
  return {
      path("src_embeddings", "",
           "Start from these vectors: a word and its numbers on each line. Other words get zeros."),
      path("tgt_embeddings", "", "The same for the target."),
      path("both_embeddings", "", "One such file for both sides."),
      choice("embeddings_type", "", "GloVe word2vec",
             "word2vec has a header line. Unset: told from the file.")};
}

std::optional<Lineage> lineage_of(const Recipe& recipe) {
  const RunOptions run = run_fields().read(recipe.settings);
  if (!run.train_from) return std::nullopt;
  return Lineage{.save_model = run.save_model, .train_from = *run.train_from};
}

std::string obstacle_to_reversing(const DataOptions& data) {
  if (!data.vocabulary.shared) return "the sides have separate vocabularies; set share_vocab";
  for (const CorpusOptions& corpus : data.corpora) {
    const PipelineSettings& pipeline = corpus.pipeline;
    if (pipeline.uses(kPrompt)) return "a language model's prompt has one direction";
    if (!pipeline.tags.empty()) return "a prefix or suffix would end up on the wrong side";
    if (pipeline.tokenizer().is_published) return "a published model's tokenizer has one direction";
    for (const TransformDescriptor* transform : pipeline.descriptors()) {
      if (transform->role == TransformRole::noise)
        return fmt::format("the model would learn to write the noise of {}", transform->name);
    }
  }
  return "";
}

std::int64_t stated_width(const Settings& settings) {
  for (const char* key : {"hidden_size", "enc_hid_size", "dec_hid_size", "word_vec_size",
                          "src_word_vec_size", "tgt_word_vec_size"}) {
    if (settings.is_given(key) && settings.integer(key) > 0) return settings.integer(key);
  }
  return 0;
}

TrainOptions train_options(Recipe& recipe) {
  TrainOptions options{.data = data_options(recipe)};
  const Settings& settings = recipe.settings;
  options.model = read_model_spec(settings);
  options.init = init_options(settings);
  options.embeddings = pretrained_embeddings(settings);
  options.tuning = tuning_options(settings);
  options.loader = loader_options(settings);
  options.valid_batch = valid_batch_limit(settings);
  options.validation = validation_options(settings);
  suit_kind_of_model(settings, options);
  options.batches_per_rank = accumulation(settings);
  options.loss = loss_options(settings, options.model);
  choose_aligned_corpora(options.loss.at(1).guidance, options.data.corpora);
  options.bidirectional_steps = settings.integer("bidirectional_steps");
  if (const auto obstacle = obstacle_to_reversing(options.data);
      options.bidirectional_steps > 0 && !obstacle.empty())
    throw UsageError("bidirectional_steps cannot be used: " + obstacle);
  options.optimizer = optimizer_options(settings);
  options.average = average_decay_options(settings);
  options.run = run_options(settings);
  // The base model has no optimizer state for the adapters.
  if (options.tuning.lora) options.run.inherits.moments = false;
  if (options.model.rnn && options.tuning.recomputation == Recomputation::always)
    warn_of_idle(settings, "activation_checkpointing use_ckpting", "an RNN recomputes nothing");
  options.schedule = schedule_options(settings, options.model.hidden_size, options.run.train_steps);
  if (options.tuning.int8_share > 0 && !options.run.train_steps)
    throw UsageError("int8_share is a share of train_steps; set that too");
  if (settings.boolean("single_pass")) weigh_by_size(options.data.corpora);
  options.device = training_device_options(settings);
  options.ranks = rank_options(settings);
  if (settings.integer("seed") >= 0) options.seed = settings.count("seed");
  if (std::ranges::none_of(options.data.corpora, &CorpusOptions::is_validation))
    do_without_validation(settings, options);
  options.resolved = settings.all();
  for (const auto& [key, words] : options.resolved) {
    if (words == Words{settings.fallback(key)}) options.at_default.insert(key);
  }
  warn_of_likely_mistakes(options);
  return options;
}

}  // namespace onmt
