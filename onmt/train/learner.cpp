#include "onmt/train/learner.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "data/base/errors.h"
#include "onmt/runtime/stop_signal.h"
#include "onmt/log/log.h"
#include "onmt/log/stopwatch.h"
#include "onmt/log/units.h"
#include "onmt/train/loader/data_survey.h"
#include "onmt/train/resume/pretrained.h"
#include "onmt/train/memory/memory_probe.h"
#include "onmt/train/optim/schedule.h"
#include "onmt/train/share.h"

namespace onmt {
namespace {

ModelDescription describe(const TrainOptions& options, const Tokenization& tokenization) {
  ModelDescription description{.options = options.model,
                               .vocabularies = tokenization.vocabularies,
                               .pipeline = options.data.translation_pipeline()};
  description.pipeline.subword_models = tokenization.subword_models;
  return description;
}

std::deque<ValidationSet> open_validation_sets(const PreparedData& data, BatchLimit batch) {
  std::deque<ValidationSet> sets;
  for (const Corpus* corpus : validation_corpora(data.corpora))
    sets.emplace_back(*corpus, data.tokenization.vocabularies, batch);
  if (sets.empty()) log::info("There is no corpus named valid, so nothing is validated");
  return sets;
}

std::uint64_t largest_bucket_bytes(const std::deque<ValidationSet>& sets) {
  std::uint64_t bytes = 0;
  for (const ValidationSet& set : sets) bytes = std::max(bytes, set.largest_bucket_bytes());
  return bytes;
}

std::unique_ptr<Model> make_trainable_model(const ModelDescription& description,
                                            const Device& device, const TuningOptions& tuning) {
  auto model = description.make_model(device.compute_type, device.place);
  model->make_trainable(tuning);
  return model;
}

}  // namespace

Learner::Learner(const TrainOptions& options, RunStart start, const MemoryBudget& budget,
                 const Device& device, Ranks& ranks)
    : options_(options),
      ranks_(ranks),
      began_from_other_run_(start.is_of_other_run),
      reference_ops_(device.needs_reference_ops() ? std::make_unique<ops::ReferenceOpsScope>() : nullptr),
      data_(std::move(start.data)),
      state_(std::move(start.state)),
      description_(describe(options, data_.tokenization)),
      validation_(open_validation_sets(data_, options.valid_batch)),
      memory_(budget, options, description_, device,
              loader_bytes(data_, options.loader) + largest_bucket_bytes(validation_)),
      model_(make_trainable_model(description_, device, options.tuning)),
      optimizer_(options.optimizer, model_->parameters()),
      average_(options.optimizer, model_->parameters()),
      loader_(data_, options.loader, state_.seed, state_.position) {
  fill_from(start);
  const ParameterSet& parameters = model_->parameters();
  const std::int64_t frozen = parameters.element_count() - parameters.trained_count();
  log::info(
      "Model: {}, {} parameters{}; seed {}", options.model.summary(), parameters.element_count(),
      frozen > 0
          ? fmt::format(", of which {} train and {} are frozen", parameters.trained_count(), frozen)
          : "",
      state_.seed);
  log::info("Learning rate: {}", describe_schedule(options.schedule));
  state_.position.epochs = loader_.position().epochs;  // Other weights make other epochs.
  state_.options = options.resolved;
  if (state_.step_ranks == 0) state_.step_ranks = ranks.count();
  if (state_.step_ranks != ranks.count()) {
    log::info(
        "Steps keep their {} batches from when the run had {} ranks; change accum_count to count "
        "anew",
        batches_per_step(), state_.step_ranks);
  }
  for (const Corpus& corpus : data_.corpora)
    state_.corpus_digests[corpus.options.name] = corpus.stored.digest();
  // What is available differs from one invocation to the next, and so may the cut.
  const std::uint64_t shared = options.device.memory_limit ? memory_.shared_bytes() : 0;
  if (std::exchange(state_.memory.shared_bytes, shared) == shared && shared != 0)
    memory_.micro_batcher().lower_micro_batch_bytes(state_.memory.micro_batch_bytes);
  memory_.report();
}

void Learner::fill_from(const RunStart& start) {
  ParameterSet& parameters = model_->parameters();
  if (!start.checkpoint) {
    parameters.initialize(options_.init, state_.seed);
    load_embeddings(options_.embeddings, description_.vocabularies, *model_);
    average_.restart();
    return;
  }
  StoredValues stored(*start.checkpoint);
  if (start.former_vocabularies) {
    parameters.initialize(options_.init, state_.seed);
    stored.carry_rows(*model_, *start.former_vocabularies, description_.vocabularies);
  }
  if (options_.tuning.lora || is_adapter(stored.file())) {
    parameters.initialize(options_.init, state_.seed, /*only_adapters=*/true);
    frozen_.read_adapted(stored.file(), start.is_of_other_run, parameters, options_);
  } else {
    stored.read_weights(parameters);
    frozen_.keep_types(stored, parameters);
  }
  optimizer_.read_state(stored, start.inherits);
  if (start.inherits.moments) {
    average_.read_state(stored);
  } else {
    average_.restart();
  }
}

void Learner::rehearse() {
  const std::string limit = memory_.budget().describe();
  MicroBatcher& micro_batcher = memory_.micro_batcher();

  MemoryProbe training(micro_batcher, /*trains=*/true);
  for (const auto& members : loader_.plan())
    training.consider(gather_batch(loader_.bucket(), members));
  training.require_any_to_fit("training", limit);
  for (const EncodedPairs& pair : longest_pairs(data_)) training.consider(pair);
  accumulate_gradients(*model_, training.batches(), specials(), micro_batcher,
                       options_.loss.at(state_.step + 1), {.seed = state_.seed});
  model_->parameters().zero_gradients();
  training.report("training", limit);

  for (const ValidationSet& set : validation_) {
    MemoryProbe scoring(micro_batcher, /*trains=*/false);
    set.for_each_batch([&](const EncodedPairs& batch) {
      scoring.consider(batch);
      return true;
    });
    scoring.require_any_to_fit("validation", limit);
    for (const EncodedPairs& batch : scoring.batches())
      score_batch(*model_, batch, specials(), micro_batcher);
    scoring.report("validation", limit);
  }
}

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

void Learner::warn_of_too_large(const std::vector<MicroBatch>& pairs, const ValidationSet* set) const {
  for (const MicroBatch& piece : pairs) {
    const EncodedPair pair = (*piece.batch)[piece.begin];
    log::own_warning(fmt::format(
        "Corpus {}, line {} is skipped: its {} + {} tokens need {}, more than is left of {}",
        (set != nullptr ? &set->corpus() : training_corpora(data_)[pair.corpus])->options.name,
        pair.line, pair.source.size(), pair.target.size(), format_bytes(piece.bytes),
        memory_.budget().describe()));
  }
}

std::vector<EncodedPairs> Learner::take_batches() {
  // The last epoch may end within a step. A dry run goes on, to time whole ones.
  const std::uint64_t epochs =
      options_.run.is_dry ? UINT64_MAX : options_.run.train_epochs.value_or(UINT64_MAX);
  std::vector<EncodedPairs> batches;
  while (batches.size() < batches_per_step() && loader_.has_batch_within(epochs)) {
    throw_if_stopping();
    batches.push_back(loader_.next());
  }
  return batches;
}

StepSums Learner::compute_gradients(std::span<const EncodedPairs> batches, double loss_scale) {
  const bool is_on_gpu = !model_->parameters().device().is_cpu();
  const StepPart part{
      .seed = state_.seed,
      .step = state_.step + 1,
      .pairs = share_of_step(batches, {.rank = ranks_.rank(), .count = ranks_.count()}, is_on_gpu),
      .loss_scale = loss_scale};
  const LossOptions& loss = options_.loss.at(part.step);
  PassResult own;
  ranks_.run_share([&] {
    memory_.keep_within_limit();
    own = accumulate_gradients(*model_, batches, specials(), memory_.micro_batcher(), loss, part);
  });
  warn_of_too_large(own.too_large);
  return sum_over_ranks(ranks_, model_->parameters(), std::move(own), loss);
}

StepSums Learner::compute_scaled_gradients(std::span<const EncodedPairs> batches) {
  for (LossScale scale = state_.loss_scale;; model_->parameters().zero_gradients()) {
    const StepSums sums = compute_gradients(batches, scale.value);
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
  std::vector<EncodedPairs> batches;
  ranks_.agree_if_interrupted([&] { batches = take_batches(); });
  const auto [totals, gradient_factor, gradient_norm] =
      scales_loss() ? compute_scaled_gradients(batches) : compute_gradients(batches, 1);

  StepOutcome outcome{.totals = totals,
                      .gradient_norm = gradient_norm,
                      .loss_scale = scales_loss() ? state_.loss_scale.value : 1,
                      .batches = batches.size(),
                      .data_wait_seconds = loader_.wait_seconds() - waited_before};
  // The schedule follows the updates, so a skipped step does not move it.
  const auto next_rate = [&] { return learning_rate(options_.schedule, optimizer_.updates() + 1); };
  if (totals.loss.tokens == 0) {
    outcome.result = StepResult::no_tokens;
  } else if (!std::isfinite(outcome.gradient_norm) || !std::isfinite(totals.cross_entropy())) {
    outcome.result = StepResult::not_finite;
    model_->parameters().zero_gradients();
  } else {
    optimizer_.update(next_rate(), gradient_norm, gradient_factor);
    average_.update(optimizer_.updates());
    if (scales_loss()) state_.loss_scale.note_update();
  }
  ++state_.step;
  state_.skipped_steps += outcome.result == StepResult::updated ? 0 : 1;
  state_.skipped_pairs += totals.skipped_pairs;
  state_.position = loader_.position();
  outcome.next_rate = next_rate();
  outcome.seconds = watch.seconds();
  return outcome;
}

PassTotals Learner::validate(const ValidationSet& set, std::uint64_t enough_tokens) {
  memory_.keep_within_limit();
  // A copy, so that how often a run validates cannot change how its steps are cut.
  MicroBatcher micro_batcher = memory_.micro_batcher();
  PassTotals totals;
  const WeightAverage::InUse averaged(average_);
  PassResult own;
  std::size_t batches = 0;
  std::uint64_t tokens = 0;
  ranks_.run_share([&] {
    set.for_each_batch([&](const EncodedPairs& batch) {
      if (batches++ % ranks_.count() == ranks_.rank()) {
        const PassResult result = score_batch(*model_, batch, specials(), micro_batcher);
        warn_of_too_large(result.too_large, &set);
        own.counts += result.counts;
        own.loss += result.loss;
      }
      tokens += batch.source_tokens() + batch.predicted_tokens();
      return tokens < enough_tokens;
    });
  });
  for (const PassTotals& share : ranks_.gather(own.totals())) totals += share;
  return totals;
}

TranslatedValidation Learner::translate_validation(const ValidationSet& set, bool is_sample) {
  const WeightAverage::InUse averaged(average_);
  const MemoryBudget budget =
      memory_.budget().keeping(memory_.fixed().runtime + memory_.fixed().data);
  Translator translator(
      {model_.get()}, description_.vocabularies, set.corpus().options.pipeline.for_translation(),
      {.search = {.beam_size = options_.validation.beam_size}, .batch = options_.valid_batch},
      budget);
  const TranslatedValidation result =
      onmt::translate_validation(set.corpus(), translator, options_.validation, ranks_,
                                 is_sample ? std::nullopt : std::optional(state_.step));
  memory_.give_rest_to_micro_batches();
  return result;
}

TensorFileContent Learner::checkpoint() {
  for (const ops::Parameter& parameter : model_->parameters().all()) {
    if (!std::isfinite(ops::sum_of_squares(parameter.value).read())) {
      throw Diverged(fmt::format("{} has overflowed at step {}", parameter.name, state_.step));
    }
  }
  state_.memory.micro_batch_bytes = memory_.micro_batcher().micro_batch_bytes();
  TensorFileContent content = describe_model(description_, model_->parameters());
  frozen_.apply_to(content, model_->parameters());
  average_.add_state_to(content);
  optimizer_.add_state_to(content);
  state_.add_to(content);
  return content;
}

Diverged::Diverged(std::string_view finding)
    : RunError(fmt::format("training has diverged: {}. The earlier checkpoints are intact; lower "
                           "learning_rate or max_grad_norm and run the command again",
                           finding)) {}

}  // namespace onmt
