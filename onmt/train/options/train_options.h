#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "onmt/model/spec.h"
#include "onmt/model/tuning_options.h"
#include "onmt/options/recipe.h"
#include "onmt/preprocess/options/data_options.h"
#include "onmt/runtime/device_options.h"
#include "onmt/train/loader/loader_options.h"
#include "onmt/train/optim/optimizer_options.h"
#include "onmt/train/step/step_options.h"
#include "onmt/train/validation/validation_options.h"

// All options of onmt-train: those of the run as a whole, and the structs of its parts.
namespace onmt {

// What a run takes from train_from, beside the weights and the vocabulary.
struct Inheritance {
  bool moments = true;  // The optimizer's state, and the moving average.
  bool step = true;
};

// Where a run starts and ends, and how often it validates, saves and reports.
struct RunOptions {
  Path save_model = "model";
  std::optional<Path> train_from;
  Inheritance inherits;
  bool overrides_model = false;     // The recipe's model options win over those of train_from.
  bool updates_vocabulary = false;  // The vocabulary is the recipe's, not that of train_from.
  bool keeps_subwords = true;       // Those of train_from; false only if the vocabulary is updated.
  bool is_dry = false;
  std::optional<Path> outline;  // For a dry run from a model whose weights are not at hand.
  std::optional<std::int64_t> train_steps;
  std::optional<std::uint64_t> train_epochs;
  std::optional<double> max_seconds;
  bool plans_itself = false;  // preset: auto or student
  bool plans_student = false;
  std::optional<double> budget_seconds;
  std::int64_t valid_steps = 10000;  // In this and the next three, 0 is never.
  std::uint64_t valid_epochs = 0;
  std::int64_t save_steps = 5000;
  std::uint64_t save_epochs = 0;
  std::optional<double> save_seconds;
  std::optional<std::size_t> keep_checkpoints;
  std::int64_t report_steps = 50;
  EarlyStoppingOptions early_stopping;
  std::optional<Path> tensorboard_folder;
};

struct PretrainedEmbeddings {
  BothSides<Path> files;           // Empty for none.
  std::optional<bool> has_header;  // If unset, the first line tells.
};

struct TrainOptions {
  DataOptions data;
  ModelSpec model;
  InitOptions init;
  PretrainedEmbeddings embeddings;
  TuningOptions tuning;
  LoaderOptions loader;
  BatchLimit valid_batch;
  ValidationOptions validation;
  Scheduled<std::size_t> batches_per_rank;  // In a step.
  Scheduled<LossOptions> loss;
  std::int64_t bidirectional_steps = 0;  // Up to this step, half of the pairs are reversed.
  OptimizerOptions optimizer;
  ScheduleOptions schedule;
  WeightAverageOptions average;
  RunOptions run;
  DeviceOptions device;
  RankOptions ranks;
  std::optional<std::uint64_t> seed;
  std::map<std::string, Words> resolved;  // Every option that has a value, for the checkpoint.
  std::set<std::string> at_default;       // The keys among those whose value is the default.
};

// The groups "Learning", "Run" and "Validation" of the page of options, and the end of "Starting
// weights". For "Batches" see loader_options.h.
std::vector<OptionSpec> learning_rows();
std::vector<OptionSpec> run_rows();
std::vector<OptionSpec> validation_rows();
std::vector<OptionSpec> embedding_rows();

// The two places where a run with train_from may find the options that its recipe leaves out.
struct Lineage {
  Path save_model;
  Path train_from;
};

// Nothing if the recipe has no train_from.
std::optional<Lineage> lineage_of(const Recipe& recipe);

// The Transformer's width, by whichever key the user has given it; else 0.
std::int64_t stated_width(const Settings& settings);

// Why the pairs of that data cannot be trained on in both directions; empty if they can.
std::string obstacle_to_reversing(const DataOptions& data);

// Checks the options against each other, and throws UsageError. It takes nothing from the
// checkpoint of train_from; onmt/recipe/train_from writes that into the recipe first.
TrainOptions train_options(Recipe& recipe);

}  // namespace onmt
