#include "onmt/train/training_run.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/runtime/long_work.h"
#include "onmt/runtime/system_resources.h"
#include "onmt/train/memory/memory_plan.h"
#include "onmt/train/optim/schedule.h"

namespace onmt {
namespace {

ModelDescription description_for(const TrainOptions& options, const PreparedData& data,
                                 const std::optional<TensorFile>& checkpoint) {
  for (const Corpus& corpus : data.corpora) {
    if (corpus.record.findings == kConversationFinding && !options.model.is_language_model()) {
      throw UsageError(fmt::format("corpus {} has messages, which only a language model takes",
                                   corpus.options.name));
    }
  }
  const Tokenization& tokenization = data.tokenization;
  ModelDescription description{.options = options.model,
                               .vocabularies = tokenization.vocabularies,
                               .pipeline = options.data.translation_pipeline()};
  description.pipeline.subword_models = tokenization.subword_models;
  if (const GuidanceOptions& guidance = options.loss.at(1).guidance; guidance.weight > 0) {
    description.guided_attention = {.layer = guidance.layer, .heads = guidance.heads};
  } else if (checkpoint) {
    description.guided_attention = read_guided_attention(*checkpoint, options.model);
  }
  return description;
}

std::deque<ValidationSet> open_validation_sets(const PreparedData& data, BatchLimit batch) {
  std::deque<ValidationSet> sets;
  for (const Corpus* corpus : validation_corpora(data.corpora))
    sets.emplace_back(*corpus, data.tokenization.vocabularies, batch);
  if (sets.empty()) log::info("There is no corpus named valid, so nothing is validated");
  return sets;
}

// It is learned anew at each start, from a sample that depends on the corpora alone, so a resumed
// run gets the same links.
std::unique_ptr<const TokenAligner> aligner_for(const TrainOptions& options,
                                                const PreparedData& data,
                                                const MemoryBudget& budget) {
  constexpr std::uint64_t kSampledText = 16 * kMebibyte;
  if (!options.loss.at(1).guidance.learns_links) return nullptr;
  const LongWork learning;
  try {
    std::optional<GrowthLimit> limit;
    if (budget.is_for_host()) limit.emplace(budget.left_beside(resident_bytes() + (4 * kMebibyte)));
    const EncodedPairs pairs = sample_training_pairs(data, kSampledText);
    log::info("Learning to align tokens from {} pairs", pairs.size());
    return std::make_unique<const TokenAligner>(
        Lexicon(pairs, data.tokenization.vocabularies, options.data.threads));
  } catch (const std::bad_alloc&) {
    throw UsageError(fmt::format(
        "learn_alignments does not fit in {}; give it more memory, or set lambda_align to 0",
        budget.describe()));
  }
}

DataNeeds data_needs(const TrainOptions& options, const PreparedData& data,
                     const std::deque<ValidationSet>& sets, std::size_t ranks) {
  DataNeeds needs;
  MicroBatchShape& longest = needs.longest_pair;
  for (const ValidationSet& set : sets) {
    needs.bucket_bytes = std::max(needs.bucket_bytes, set.largest_bucket_bytes());
    longest.longest_source = std::max(longest.longest_source, set.longest().source);
    longest.longest_target = std::max(longest.longest_target, set.longest().target);
  }
  for (const EncodedPairs& pair : longest_pairs(data)) {
    if (pair.size() > 0) longest = longest.with(pair[0]);
  }
  if (options.bidirectional_steps > 0)
    longest.longest_source = longest.longest_target = longest.longest() + 1;
  needs.bucket_bytes += loader_bytes(data, options.loader);
  // Every rank holds the whole step.
  const auto& stages = options.batches_per_rank.stages;
  needs.step_bytes = batch_bytes(data, options.loader) * ranks *
                     std::ranges::max(stages, {}, &Scheduled<std::size_t>::Stage::value).value;
  if (!sets.empty() && !options.validation.translation_metrics.empty())
    needs.valid_beam_size = options.validation.beam_size;
  return needs;
}

}  // namespace

TrainingRun::TrainingRun(const TrainOptions& train_options, RunStart start,
                         const MemoryBudget& budget, const Device& device, Ranks& all_ranks)
    : options(train_options),
      ranks(all_ranks),
      began_from_other_run(start.is_of_other_run),
      reference_ops(ops::reference_scope_for(device.place, device.compute_type)),
      data(std::move(start.data)),
      state(std::move(start.state)),
      description(description_for(options, data, start.checkpoint)),
      validation_sets(open_validation_sets(data, options.valid_batch)),
      aligner(aligner_for(options, data, budget)),
      memory(budget, description, options.tuning, options.optimizer, options.average,
             options.loss.at(1), device,
             data_needs(options, data, validation_sets, std::max(state.step_ranks, ranks.count()))),
      learner(options, description, data, aligner.get(), state, memory, device, ranks),
      validator(options.validation, options.valid_batch, learner.model(), description.vocabularies,
                learner.average(), memory, ranks, options.loss.at(1).guidance),
      checkpointer(description, learner.model(), learner.optimizer(), learner.average()) {
  checkpointer.restore(start, options, state.seed);
  const ParameterSet& parameters = learner.model().parameters();
  const std::int64_t frozen = parameters.element_count() - parameters.trained_count();
  log::info(
      "Model: {}, {} parameters{}; seed {}", options.model.summary(), parameters.element_count(),
      frozen > 0
          ? fmt::format(", of which {} train and {} are frozen", parameters.trained_count(), frozen)
          : "",
      state.seed);
  if (const GuidanceOptions& guidance = options.loss.at(1).guidance;
      guidance.weight > 0 && guidance.layer < learner.model().idle_layers().target) {
    throw UsageError(fmt::format(
        "lambda_align cannot guide decoder layer {}, since nothing in or below it trains",
        guidance.layer));
  }
  log::info("Learning rate: {}", describe_schedule(options.schedule));
  state.position.epochs =
      learner.loader().position().epochs;  // The corpora's weights may have changed.
  state.options = options.resolved;
  if (state.step_ranks == 0) state.step_ranks = ranks.count();
  if (state.step_ranks != ranks.count()) {
    log::info(
        "Steps keep their {} batches from when the run had {} ranks; change accum_count to count "
        "anew",
        learner.batches_per_step(), state.step_ranks);
  }
  for (const Corpus& corpus : data.corpora)
    state.corpus_digests[corpus.options.name] = corpus.stored.digest();
  // Without memory_limit the available memory differs between invocations, so the stored size of a
  // micro-batch counts only under the same limit.
  const std::uint64_t shared = options.device.memory_limit ? memory.shared_bytes() : 0;
  if (std::exchange(state.memory.shared_bytes, shared) == shared && shared != 0)
    memory.micro_batcher().lower_micro_batch_bytes(state.memory.micro_batch_bytes);
  memory.report();
}

void TrainingRun::probe_memory() {
  probe_training_memory(learner.model(), data, learner.loader(), memory,
                        options.loss.at(state.step + 1), state.seed,
                        options.batches_per_rank.at(state.step + 1));
  for (const ValidationSet& set : validation_sets)
    probe_validation_memory(learner.model(), description.vocabularies.target.specials(), set,
                            memory);
}

TensorFileContent TrainingRun::checkpoint() {
  state.memory.micro_batch_bytes = memory.micro_batcher().micro_batch_bytes();
  return checkpointer.content(state);
}

std::optional<RemainingWork> TrainingRun::work_to_go() const {
  return remaining_work(options.run, state.step, learner.last_step(), !validation_sets.empty(),
                        learner.steps_per_epoch());
}

std::optional<RemainingWork> remaining_work(const RunOptions& run, std::int64_t step,
                                            std::optional<std::int64_t> last_step, bool validates,
                                            double steps_per_epoch) {
  if (!last_step) return std::nullopt;
  const std::int64_t last = *last_step;
  if (step >= last) return RemainingWork{};
  const auto before_last = [&](std::int64_t interval) {
    return interval > 0 ? ((last - 1) / interval) - (step / interval) : 0;
  };
  const std::int64_t valid_steps = validates ? run.valid_steps : 0;
  const auto by_epochs = [&](std::uint64_t interval) -> std::int64_t {
    if (interval == 0) return 0;
    const double steps = std::max(static_cast<double>(interval) * steps_per_epoch, 1.0);
    return std::llround(static_cast<double>(last - step) / steps);
  };
  const std::int64_t of_epochs = validates ? by_epochs(run.valid_epochs) : 0;
  return RemainingWork{.steps = last - step,
                       .validations = validates ? before_last(valid_steps) + of_epochs + 1 : 0,
                       .saves = before_last(run.save_steps) + before_last(valid_steps) -
                                before_last(std::lcm(run.save_steps, valid_steps)) +
                                std::max(of_epochs, by_epochs(run.save_epochs)) + 1};
}

std::optional<std::int64_t> most_checkpoints(const RunOptions& run,
                                             std::optional<std::int64_t> saves) {
  if (!run.keep_checkpoints) return saves;
  // Beside those that are kept: the best, and the one being written.
  const auto most = static_cast<std::int64_t>(*run.keep_checkpoints) + 2;
  return std::min(most, saves.value_or(most));
}

}  // namespace onmt
