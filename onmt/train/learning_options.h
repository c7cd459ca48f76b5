#pragma once

#include <cstdint>
#include <optional>

#include "data/batching.h"
#include "data/base/file.h"
#include "onmt/model/spec.h"
#include "onmt/train/scheduled.h"

// How a step changes the weights.
namespace onmt {

enum class DecayMethod : std::uint8_t {
  stepwise,
  noam,
  noam_stepwise,
  rsqrt,
  inverse_sqrt,
  cosine
};
template <>
inline constexpr std::string_view kNames<DecayMethod> =
    "none noam noamwd rsqrt inverse_sqrt cosine";

struct ScheduleOptions {
  DecayMethod method = DecayMethod::stepwise;
  double learning_rate = 1;
  std::int64_t warmup_steps = 4000;
  std::int64_t hidden_size = 512;  // For noam.
  double decay = 0.5;              // This and the next two are for stepwise.
  std::int64_t start_decay_steps = 50000;
  std::int64_t decay_steps = 10000;
  std::int64_t last_step = 0;  // For cosine; above warmup_steps.
};

enum class OptimizerKind : std::uint8_t { sgd, adam };
template <>
inline constexpr std::string_view kNames<OptimizerKind> = "sgd adam";

struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::adam;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double max_grad_norm = 0;  // 0 is no clipping.
  double weight_decay = 0;
  bool decouples_decay = false;  // AdamW.
  double average_decay = 0;      // The weight of the newest values; 0 keeps no average.
  std::int64_t average_every = 1;
};

struct LossOptions {
  DropoutRates dropout;
  double label_smoothing = 0;
  BatchUnit normalization = BatchUnit::tokens;  // What a step's summed loss is divided by.
};

struct PretrainedEmbeddings {
  BothSides<Path> files;           // Empty for none.
  std::optional<bool> has_header;  // Unset: told from the first line.
};

// These check the options against each other, and throw UsageError.
ScheduleOptions schedule_options(const Settings& settings, const ModelSpec& model,
                                 std::optional<std::int64_t> train_steps);
OptimizerOptions optimizer_options(const Settings& settings);
Scheduled<LossOptions> loss_options(const Settings& settings);
Scheduled<std::size_t> accumulation(const Settings& settings);
PretrainedEmbeddings pretrained_embeddings(const Settings& settings);

}  // namespace onmt
