#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onmt/recipe/common_options.h"
#include "onmt/recipe/data_options.h"
#include "onmt/recipe/device_options.h"
#include "onmt/recipe/model_options.h"

namespace onmt {

struct LoaderOptions {
  BatchLimit batch;
  std::size_t bucket_size = 262144;  // Pairs.
  std::size_t workers = 1;
};

enum class DecayMethod : std::uint8_t { stepwise, noam, inverse_sqrt };

struct ScheduleOptions {
  DecayMethod method = DecayMethod::stepwise;
  double learning_rate = 1;
  std::int64_t warmup_steps = 4000;
  std::int64_t hidden_size = 512;  // For noam.
  double decay = 0.5;              // This and the next two are for stepwise.
  std::int64_t start_decay_steps = 50000;
  std::int64_t decay_steps = 10000;
};

enum class OptimizerKind : std::uint8_t { sgd, adam };

struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::adam;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double max_grad_norm = 0;  // 0 is no clipping.
};

struct LossOptions {
  DropoutRates dropout;
  double label_smoothing = 0;
  BatchUnit normalization = BatchUnit::tokens;  // What a step's summed loss is divided by.
};

struct EarlyStoppingOptions {
  std::int64_t patience = 0;  // In validations; 0 never stops.
  bool watches_loss = true;
  bool watches_accuracy = true;
};

struct RunOptions {
  Path save_model;
  std::optional<Path> train_from;
  bool is_dry = false;
  std::optional<std::int64_t> train_steps;
  std::optional<std::uint64_t> train_epochs;
  std::optional<double> max_seconds;
  std::int64_t valid_steps = 10000;
  std::int64_t save_steps = 5000;  // 0 saves only the best and the last.
  std::optional<double> save_seconds;
  std::optional<std::size_t> keep_checkpoints;
  std::int64_t report_steps = 50;
  EarlyStoppingOptions early_stopping;
};

struct TrainOptions {
  DataOptions data;
  ModelOptions model;
  InitOptions init;
  LoaderOptions loader;
  BatchLimit valid_batch;
  std::size_t batches_per_rank = 1;  // In a step.
  LossOptions loss;
  OptimizerOptions optimizer;
  ScheduleOptions schedule;
  RunOptions run;
  DeviceOptions device;
  RankOptions ranks;
  std::optional<std::uint64_t> seed;
  std::map<std::string, std::vector<std::string>> resolved;  // Every key, for the checkpoint.
};

// Checks the options against each other, and throws UsageError.
TrainOptions train_options(Recipe& recipe);

}  // namespace onmt
