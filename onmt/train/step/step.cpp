#include "onmt/train/step/step.h"

#include <c10/core/GradMode.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "data/base/random.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/model/transformer/guided_alignment.h"
#include "onmt/ops/base/record.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/memory_budget.h"

namespace onmt {
namespace {

SequenceDropout dropout_of(const Sequences& sequences, Side side, std::size_t first_pair,
                           const std::optional<MicroBatchTraining>& training) {
  if (!training) return {};
  std::vector<std::uint64_t> keys(sequences.ranges.size());
  const std::size_t pairs = keys.size() / (training->loss.has_twins() ? 2 : 1);
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    keys[pair] =
        derive_key(training->step_key, {first_pair + pair, static_cast<std::uint64_t>(side)});
  }
  for (std::size_t twin = pairs; twin < keys.size(); ++twin)
    keys[twin] = derive_key(keys[twin - pairs], {1});
  return {sequences, keys, training->loss.dropout};
}

// Returns the micro-batch that ran out of memory, or null.
const MicroBatch* run_micro_batches(const Model& model, const MicroBatches& split,
                                    const SpecialIds& specials,
                                    const std::optional<MicroBatchTraining>& training,
                                    const GuidanceOptions& guidance, PassResult& result) {
  for (const MicroBatch& micro_batch : split.fitting) {
    const auto guide = alignment_guide(micro_batch, guidance, training);
    if (!fits_in_memory([&] {
          result.loss += run_micro_batch(model, micro_batch, specials, training, guide);
          if (guide) result.alignment_loss += guide->loss;
        }))
      return &micro_batch;
    result.counts += {.pairs = static_cast<std::int64_t>(micro_batch.shape.pairs),
                      .source_tokens = static_cast<std::int64_t>(micro_batch.shape.source_rows),
                      .micro_batches = 1,
                      .aligned_tokens = guide ? guide->linked_tokens() : 0};
  }
  return nullptr;
}

PassResult run_with_recovery(const Model& model, std::span<const EncodedPairs> batches,
                             PairRange share, const SpecialIds& specials,
                             MicroBatcher& micro_batcher,
                             const std::optional<MicroBatchTraining>& training,
                             const GuidanceOptions& guidance) {
  const bool trains = training.has_value();
  std::set<std::size_t> given_up;
  for (std::int64_t retries = 0;; ++retries) {
    const MicroBatches split = micro_batcher.split(batches, trains, share, given_up);
    PassResult result{.counts = {.skipped_pairs = std::ssize(split.too_large), .retries = retries},
                      .loss_factor = training ? training->loss_factor : 1,
                      .too_large = split.too_large};
    const MicroBatch* failed =
        run_micro_batches(model, split, specials, training, guidance, result);
    if (failed == nullptr) return result;
    if (trains) {
      ops::forget_failed_backward();
      model.parameters().zero_gradients();
    }
    // Even a pair that cannot shrink gets a second try, in case the shortage has passed.
    if (retries == 0 || failed->end - failed->begin > 1 ||
        (failed->kind == PassKind::training && micro_batcher.may_recompute())) {
      const std::uint64_t largest = std::ranges::max(split.fitting, {}, &MicroBatch::bytes).bytes;
      micro_batcher.lower_micro_batch_bytes(std::min(largest, micro_batcher.micro_batch_bytes()) /
                                            4 * 3);
      log::repeated_warning("new starts",
                            "A piece ran out of memory; starting over with pieces of up to " +
                                format_bytes(micro_batcher.micro_batch_bytes()));
    } else {
      given_up.insert(failed->first_pair);
    }
  }
}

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

ops::PendingLoss r_drop_loss(const Model& model, const Pass& pass, std::span<const TokenId> targets,
                             const LossOptions& options, double factor) {
  return ops::twin_output_loss(
      model.run(pass), model.output_layer(), targets.first(pass.target.ranges.back().end() / 2),
      {{.label_smoothing = options.label_smoothing, .scale = factor}, options.consistency});
}

// In the order of ObjectiveKind.
constexpr std::array kObjectives{
    TrainingObjective{.denominator = pairs_or_tokens, .add_gradients = smoothed_cross_entropy},
    TrainingObjective{.denominator = pairs_or_tokens, .add_gradients = r_drop_loss}};

const TrainingObjective& objective_of(const LossOptions& options) {
  return kObjectives.at(static_cast<std::size_t>(options.objective()));
}

}  // namespace

PassTotals& PassTotals::operator+=(const PassTotals& other) {
  loss += other.loss;
  pairs += other.pairs;
  source_tokens += other.source_tokens;
  micro_batches += other.micro_batches;
  skipped_pairs += other.skipped_pairs;
  retries += other.retries;
  alignment_loss += other.alignment_loss;
  aligned_tokens += other.aligned_tokens;
  return *this;
}

double PassTotals::cross_entropy() const {
  return loss.negative_log_likelihood / static_cast<double>(loss.tokens);
}

double PassTotals::perplexity() const {
  return std::exp(std::min(cross_entropy(), 100.0));
}

double PassTotals::accuracy_percent() const {
  return 100 * static_cast<double>(loss.correct) / static_cast<double>(loss.tokens);
}

std::optional<double> PassTotals::alignment_cross_entropy() const {
  if (aligned_tokens == 0) return std::nullopt;
  return alignment_loss / static_cast<double>(aligned_tokens);
}

PassTotals PassResult::totals() const {
  PassTotals totals = counts;
  totals.loss = loss.read();
  totals.alignment_loss = alignment_loss.read();
  return totals;
}

std::shared_ptr<AlignmentGuide> alignment_guide(const MicroBatch& micro_batch,
                                                const GuidanceOptions& guidance,
                                                const std::optional<MicroBatchTraining>& training) {
  if (guidance.weight == 0) return nullptr;
  // With R-Drop, the loss is the mean of the twins'.
  const std::size_t copies = training && training->loss.has_twins() ? 2 : 1;
  auto guide = std::make_shared<AlignmentGuide>(AlignmentGuide{
      .layer = guidance.layer,
      .heads = guidance.heads,
      .scale =
          training ? guidance.weight * training->loss_factor / static_cast<double>(copies) : 0});
  for (std::size_t copy = 0; copy < copies; ++copy) {
    for (std::size_t pair = micro_batch.begin; pair < micro_batch.end; ++pair)
      guide->links.push_back((*micro_batch.batch)[pair].links());
  }
  return guide;
}

ops::PendingLoss run_micro_batch(const Model& model, const MicroBatch& micro_batch,
                                 const SpecialIds& specials,
                                 const std::optional<MicroBatchTraining>& training,
                                 const std::shared_ptr<AlignmentGuide>& guide) {
  Pass pass{.recomputes = micro_batch.kind == PassKind::recomputing, .guide = guide};
  std::vector<TokenId> targets;
  // With R-Drop, all pairs are followed by their twins.
  const std::size_t pairs = micro_batch.end - micro_batch.begin;
  const std::size_t copies = training && training->loss.has_twins() ? 2 : 1;
  for (std::size_t index = 0; index < copies * pairs; ++index) {
    const EncodedPair pair = (*micro_batch.batch)[micro_batch.begin + (index % pairs)];
    pass.source.add(pair.source);
    pass.target.add(pair.target, specials.start);
    targets.insert(targets.end(), pair.target.begin(), pair.target.end());
    targets.push_back(specials.end);
  }
  const std::size_t row_multiple =
      ops::preferred_row_multiple(model.parameters().device(), model.parameters().compute_type());
  pass.source.add_filler(row_multiple);
  pass.target.add_filler(row_multiple);
  targets.resize(pass.target.ids.size(), ops::kNoTarget);

  const c10::AutoGradMode gradients(training.has_value());
  pass.dropout = {
      .source = dropout_of(pass.source, Side::source, micro_batch.first_pair, training),
      .target = dropout_of(pass.target, Side::target, micro_batch.first_pair, training)};
  if (!training)
    return ops::output_loss(model.run(pass), model.output_layer(), targets, std::nullopt);
  return objective_of(training->loss)
      .add_gradients(model, pass, targets, training->loss, training->loss_factor);
}

PassResult accumulate_gradients(const Model& model, std::span<const EncodedPairs> batches,
                                const SpecialIds& specials, MicroBatcher& micro_batcher,
                                const LossOptions& options, const StepPart& part) {
  std::int64_t pairs = 0;
  std::int64_t tokens = 0;
  for (const EncodedPairs& batch : batches) {
    pairs += static_cast<std::int64_t>(batch.size());
    tokens += static_cast<std::int64_t>(batch.predicted_tokens());
  }
  const std::int64_t count = objective_of(options).denominator(options, pairs, tokens);
  const auto step = static_cast<std::uint64_t>(part.step);
  const MicroBatchTraining training{
      .loss = options,
      .loss_factor = part.loss_scale / static_cast<double>(std::max<std::int64_t>(count, 1)),
      .step_key = derive_key(part.seed, RandomUse::dropout, {step})};
  return run_with_recovery(model, batches, part.pairs, specials, micro_batcher, training,
                           options.guidance);
}

double gradient_factor(const PassResult& part, const PassTotals& totals,
                       const LossOptions& options) {
  const std::int64_t count =
      objective_of(options).denominator(options, totals.pairs, totals.loss.tokens);
  return count == 0 ? 1 : 1 / static_cast<double>(count) / part.loss_factor;
}

PassResult score_batch(const Model& model, const EncodedPairs& batch, const SpecialIds& specials,
                       MicroBatcher& micro_batcher, const GuidanceOptions& guidance) {
  return run_with_recovery(model, {&batch, 1}, {}, specials, micro_batcher, std::nullopt, guidance);
}

}  // namespace onmt
