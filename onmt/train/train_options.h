#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onmt/options/common_options.h"
#include "onmt/preprocess/options/data_options.h"
#include "onmt/runtime/device_options.h"
#include "onmt/train/learning_options.h"
#include "onmt/model/spec.h"
#include "onmt/model/tuning_options.h"
#include "onmt/train/validation_options.h"

namespace onmt {

struct LoaderOptions {
  BatchLimit batch;
  std::size_t bucket_size = 262144;  // Pairs.
  std::size_t workers = 1;
};

// What a run takes from train_from, beside the weights and the vocabulary.
struct Inheritance {
  bool moments = true;
  bool step = true;
};

struct RunOptions {
  Path save_model;
  std::optional<Path> train_from;
  Inheritance inherits;
  bool overrides_model = false;     // The recipe's model options win over those of train_from.
  bool updates_vocabulary = false;  // The vocabulary is the recipe's, not that of train_from.
  bool keeps_subwords = true;       // Those of train_from; false only if the vocabulary is updated.
  bool is_dry = false;
  std::optional<std::int64_t> train_steps;
  std::optional<std::uint64_t> train_epochs;
  std::optional<double> max_seconds;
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
  OptimizerOptions optimizer;
  ScheduleOptions schedule;
  RunOptions run;
  DeviceOptions device;
  RankOptions ranks;
  std::optional<std::uint64_t> seed;
  std::map<std::string, std::vector<std::string>> resolved;  // Every key, for the checkpoint.
};

// Where a run with train_from finds the options that its recipe leaves out.
struct Lineage {
  Path save_model;
  Path train_from;
};

std::optional<Lineage> lineage_of(const Recipe& recipe);

// Checks the options against each other, and throws UsageError. It takes nothing from train_from;
// see inheritance.h.
TrainOptions train_options(Recipe& recipe);

}  // namespace onmt
