#include "onmt/train/learner.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "data/base/random.h"
#include "onmt/log/units.h"
#include "onmt/model/factory/make_model.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/long_work.h"
#include "onmt/runtime/threads.h"
#include "onmt/train/optim/schedule.h"

namespace onmt {
namespace {

std::unique_ptr<Model> make_trainable_model(const ModelDescription& description,
                                            const Device& device, const TuningOptions& tuning) {
  auto model = description.make_model(device.compute_type, device.place);
  make_trainable(*model, tuning);
  return model;
}

// A copy in which the pairs without links have the aligner's.
EncodedPairs with_learned_links(const EncodedPairs& batch, const TokenAligner& aligner) {
  std::vector<std::vector<std::int32_t>> links(batch.size());
  parallel_for(batch.size(), 8, [&](std::size_t begin, std::size_t end) {
    for (std::size_t pair = begin; pair < end; ++pair) {
      if (batch[pair].link_numbers.empty()) links[pair] = aligner.link_numbers(batch[pair]);
    }
  });
  EncodedPairs linked;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    EncodedPair pair = batch[index];
    if (pair.link_numbers.empty()) pair.link_numbers = links[index];
    linked.add(pair);
  }
  return linked;
}

}  // namespace

bool trains_for_int8(const TrainOptions& options, std::int64_t steps_done) {
  const auto steps = static_cast<double>(options.run.train_steps.value_or(0));
  const double share = options.tuning.int8_share;
  return share > 0 && static_cast<double>(steps_done) >= std::round((1 - share) * steps);
}

Learner::Learner(const TrainOptions& options, const ModelDescription& description,
                 const PreparedData& data, const TokenAligner* aligner, RunState& state,
                 MemoryPlan& memory, const Device& device, Ranks& ranks)
    : options_(options),
      data_(data),
      aligner_(aligner),
      state_(state),
      memory_(memory),
      ranks_(ranks),
      model_(make_trainable_model(description, device, options.tuning)),
      optimizer_(options.optimizer, model_->parameters()),
      average_(options.average, model_->parameters()),
      loader_(data, options.loader, state.seed, state.position) {}

std::optional<std::int64_t> Learner::last_step() const {
  const RunOptions& run = options_.run;
  if (!run.train_epochs) return run.train_steps;
  const std::uint64_t batches = loader_.batches_within(*run.train_epochs);
  // The first step by which they are used up.
  const auto steps =
      std::views::iota(state_.step, state_.step + static_cast<std::int64_t>(batches) + 1);
  const std::int64_t last = *std::ranges::partition_point(
      steps, [&](std::int64_t step) { return batches_between(state_.step, step) < batches; });
  return std::min(last, run.train_steps.value_or(INT64_MAX));
}

std::uint64_t Learner::batches_between(std::int64_t done, std::int64_t last) const {
  std::uint64_t batches = 0;
  for (const auto& [after_step, count] : options_.batches_per_rank.stages | std::views::reverse) {
    const std::int64_t before = std::min(std::max(done, after_step), last);
    batches += static_cast<std::uint64_t>(last - before) * count;
    last = before;
  }
  return batches * state_.step_ranks;
}

double Learner::steps_per_epoch() const {
  return static_cast<double>(loader_.plan().size() * loader_.buckets_per_epoch()) /
         static_cast<double>(batches_per_step());
}

std::vector<EncodedPairs> Learner::take_batches() {
  // The last epoch may end within a step. A dry run goes on, to time whole ones.
  const std::uint64_t epochs =
      options_.run.is_dry ? UINT64_MAX : options_.run.train_epochs.value_or(UINT64_MAX);
  std::vector<EncodedPairs> batches;
  while (batches.size() < batches_per_step() && loader_.has_batch_within(epochs)) {
    throw_if_stopping();
    batches.push_back(loader_.next());
    if (aligner_ != nullptr) batches.back() = with_learned_links(batches.back(), *aligner_);
    if (state_.step >= options_.bidirectional_steps) continue;
    const auto step = static_cast<std::uint64_t>(state_.step);
    batches.back() = with_half_reversed(
        batches.back(), derive_key(state_.seed, RandomUse::direction, {step, batches.size()}),
        options_.data.corpora[0].pipeline.ends_source
            ? std::optional(data_.tokenization.vocabularies.source.specials().end)
            : std::nullopt);
  }
  return batches;
}

Learner::StepSums Learner::sum_over_ranks(PassResult own, const LossOptions& loss) {
  const at::Tensor& gradients = model_->parameters().gradients();
  ranks_.sum(gradients);
  ops::PendingSum squares = ops::sum_of_squares(gradients);
  ops::PendingSum::fetch(
      {&squares, &own.loss.negative_log_likelihood, &own.loss.correct, &own.alignment_loss});
  struct Report {
    PassTotals totals;
    double squares;
  };
  const auto reports = ranks_.gather(Report{.totals = own.totals(), .squares = squares.read()});
  StepSums sums;
  for (const Report& report : reports) sums.totals += report.totals;
  sums.gradient_factor = gradient_factor(own, sums.totals, loss);
  // All take rank 0's norm: other processors may round it otherwise, and all must clip alike.
  sums.gradient_norm = std::sqrt(reports[0].squares) * sums.gradient_factor;
  return sums;
}

Learner::StepSums Learner::compute_gradients(std::span<const EncodedPairs> batches, PairRange share,
                                             double loss_scale) {
  const StepPart part{
      .seed = state_.seed, .step = state_.step + 1, .pairs = share, .loss_scale = loss_scale};
  const LossOptions& loss = options_.loss.at(part.step);
  PassResult own;
  ranks_.run_share([&] {
    memory_.keep_within_limit();
    own = accumulate_gradients(*model_, batches, data_.tokenization.vocabularies.target.specials(),
                               memory_.micro_batcher(), loss, part);
  });
  for (const MicroBatch& pair : own.too_large) {
    const Corpus& corpus = *training_corpora(data_)[(*pair.batch)[pair.begin].corpus];
    memory_.warn_of_skipped(pair, corpus.options.name);
  }
  return sum_over_ranks(std::move(own), loss);
}

Learner::StepSums Learner::compute_scaled_gradients(std::span<const EncodedPairs> batches,
                                                    PairRange share) {
  for (LossScale scale = state_.loss_scale;; model_->parameters().zero_gradients()) {
    const StepSums sums = compute_gradients(batches, share, scale.value);
    if (!std::isfinite(sums.totals.cross_entropy())) return sums;
    if (std::isfinite(sums.gradient_norm)) {
      state_.loss_scale = scale;
      return sums;
    }
    // If no scale helps, the batch is at fault, and the next step starts from the old one.
    if (!scale.halve()) return sums;
  }
}

StepOutcome Learner::take_step() {
  const Stopwatch watch;
  const double waited_before = loader_.wait_seconds();
  memory_.recover(state_.step + 1);
  std::vector<EncodedPairs> batches;
  ranks_.agree_if_interrupted([&] { batches = take_batches(); });
  const std::size_t batch_count = batches.size();
  const PairRange share =
      share_of_step(batches, {.rank = ranks_.rank(), .count = ranks_.count()},
                    /*prefers_whole_batches=*/!model_->parameters().device().is_cpu());
  batches = memory_.micro_batcher().join(std::move(batches), share);
  if (trains_for_int8(options_, state_.step)) model_->parameters().round_compute_weights();
  const auto [totals, gradient_factor, gradient_norm] =
      scales_loss() ? compute_scaled_gradients(batches, share)
                    : compute_gradients(batches, share, 1);

  StepOutcome outcome{.totals = totals,
                      .gradient_norm = gradient_norm,
                      .loss_scale = scales_loss() ? state_.loss_scale.value : 1,
                      .batches = batch_count,
                      .data_wait_seconds = loader_.wait_seconds() - waited_before};
  // The schedule follows the updates, so a skipped step does not move it.
  const auto next_rate = [&] {
    return learning_rate(options_.schedule, optimizer_.counts().of_run + 1);
  };
  if (totals.loss.tokens == 0) {
    outcome.result = StepResult::no_tokens;
  } else if (!std::isfinite(outcome.gradient_norm) || !std::isfinite(totals.cross_entropy())) {
    outcome.result = StepResult::not_finite;
    model_->parameters().zero_gradients();
  } else {
    optimizer_.update(next_rate(), gradient_norm, gradient_factor);
    average_.update(optimizer_.counts().of_run);
    if (scales_loss()) state_.loss_scale.note_update();
  }
  ++state_.step;
  state_.skipped_steps += outcome.result == StepResult::updated ? 0 : 1;
  state_.skipped_pairs += totals.skipped_pairs;
  state_.position = loader_.position();
  outcome.next_rate = next_rate();
  outcome.epochs = loader_.epochs_done();
  outcome.seconds = watch.seconds();
  return outcome;
}

}  // namespace onmt
