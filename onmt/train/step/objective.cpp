#include "onmt/train/step/objective.h"

#include <array>

#include "onmt/ops/ops.h"

namespace onmt {
namespace {

std::int64_t pairs_or_tokens(const LossOptions& options, std::int64_t pairs, std::int64_t tokens) {
  return options.normalization == BatchUnit::tokens ? tokens : pairs;
}

ops::PendingLoss smoothed_cross_entropy(const Model& model, const Pass& pass,
                                        std::span<const TokenId> targets,
                                        const LossOptions& options, double factor) {
  return ops::output_loss(
      model.run(pass), model.output_layer(), targets,
      ops::Objective{.label_smoothing = options.label_smoothing, .scale = factor});
}

// In the order of ObjectiveKind.
constexpr std::array kObjectives{
    TrainingObjective{.denominator = pairs_or_tokens, .add_gradients = smoothed_cross_entropy}};

}  // namespace

const TrainingObjective& objective_of(const LossOptions& options) {
  return kObjectives.at(static_cast<std::size_t>(options.objective));
}

}  // namespace onmt
