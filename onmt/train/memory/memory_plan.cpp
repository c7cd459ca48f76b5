#include "onmt/train/memory/memory_plan.h"

#include <ATen/Parallel.h>

#include <algorithm>

#include "data/base/errors.h"
#include "onmt/inference/engine/search_queue.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/model/factory/make_model.h"
#include "onmt/ops/cpu/gemm/gemm.h"
#include "onmt/ops/dispatch.h"
#include "onmt/runtime/allocator.h"
#include "onmt/runtime/gpu.h"
#include "onmt/runtime/system_resources.h"
#include "onmt/train/optim/optimizer.h"

namespace onmt {
namespace {

// Measured with the pinned LibTorch, oneDNN and MPI, and rounded up.
constexpr std::uint64_t kProgramBytes = 152 * kMebibyte;
// A token's entries in the vocabulary's tables, and its share of a checkpoint's header.
constexpr std::uint64_t kBytesPerToken = 512;
constexpr std::uint64_t kReserveStep = 8 * kMebibyte;

// The model on the meta device, where its parameters have shapes and take no memory.
std::unique_ptr<Model> model_shapes(const ModelDescription& description,
                                    const TuningOptions& tuning, const Device& device) {
  auto shapes = description.make_model(device.compute_type, at::kMeta);
  make_trainable(*shapes, tuning);
  return shapes;
}

PassMemory pass_memory(const ModelDescription& description, const TuningOptions& tuning,
                       const LossOptions& loss, const Device& device) {
  const auto shapes = model_shapes(description, tuning, device);
  return {.model = description.options,
          .target_vocabulary = static_cast<std::uint64_t>(description.vocabularies.target.size()),
          .compute_type = device.compute_type,
          .threads = static_cast<std::uint64_t>(at::get_num_threads()),
          .footprint = ops::choose_backend(device.place, device.compute_type).footprint,
          .idle_layers = shapes->idle_layers(),
          .lora = tuning.lora,
          .widens_weights =
              std::ranges::any_of(shapes->parameters().all(), &ops::Parameter::needs_widening),
          .has_twins = loss.has_twins(),
          .guided_heads = loss.guidance.heads};
}

std::uint64_t rounded_up(std::uint64_t bytes) {
  return (bytes + kReserveStep - 1) / kReserveStep * kReserveStep;
}

std::uint64_t program_bytes(std::uint64_t tokens) {
  return kProgramBytes + gpu::library_bytes() + (tokens * kBytesPerToken);
}

// This is a formula, so that a recipe always gets the same micro-batches. The measured memory
// counts only if it is more.
std::uint64_t runtime_bytes(const Vocabularies& vocabularies, at::ScalarType compute_type) {
  const auto tokens = static_cast<std::uint64_t>(vocabularies.source.size()) +
                      static_cast<std::uint64_t>(vocabularies.target.size());
  trim_heap();
  return std::max(program_bytes(tokens), rounded_up(resident_other_bytes())) +
         compute_overhead_bytes() + ops::cpu::onednn_cache_bytes(compute_type);
}

std::string describe(const FixedMemory& fixed) {
  return fmt::format("weights {}, gradients {}, optimizer {}, data {}, program {}",
                     format_bytes(fixed.weights), format_bytes(fixed.gradients),
                     format_bytes(fixed.optimizer), format_bytes(fixed.data),
                     format_bytes(fixed.runtime));
}

std::string model_remedy(const ModelSpec& model, const TuningOptions& tuning, bool is_given) {
  if (is_given) {
    return fmt::format(
        "{}{}cut the vocabulary with onmt-model trim. batch_size makes no difference",
        tuning.lora ? "" : "train less of the model with lora_layers or freeze; ",
        tuning.frozen_precision == FrozenPrecision::int8
            ? ""
            : "set frozen_precision to bf16 or int8; ");
  }
  return fmt::format(
      "choose a smaller preset, hidden_size, transformer_ff or layers; shrink the vocabulary with "
      "src_vocab_size or learn_subwords_size{}. batch_size makes no difference",
      model.share_embeddings && model.tie_output
          ? ""
          : "; set share_embeddings and share_decoder_embeddings");
}

MicroBatchShape pair_of(std::uint64_t source, std::uint64_t target) {
  return {.source_rows = source,
          .target_rows = target,
          .pairs = 1,
          .longest_source = source,
          .longest_target = target};
}

// What translating a validation sentence of so many tokens takes; 0 if none is translated.
std::uint64_t translation_bytes(const ModelDescription& description, const DataNeeds& data,
                                std::size_t tokens) {
  if (!data.valid_beam_size) return 0;
  return search_bytes(description.options, description.vocabularies.target.tokens().size(),
                      {.beam_size = *data.valid_beam_size}, tokens);
}

}  // namespace

std::uint64_t least_run_bytes(std::uint64_t tokens) {
  return program_bytes(tokens) + compute_overhead_bytes();
}

MemoryPlan::MemoryPlan(const MemoryBudget& budget, const ModelDescription& description,
                       const TuningOptions& tuning, const OptimizerOptions& optimizer,
                       const WeightAverageOptions& average, const LossOptions& loss,
                       const Device& device, const DataNeeds& data)
    : budget_(budget),
      micro_batcher_(pass_memory(description, tuning, loss, device), tuning.recomputation) {
  const auto shapes = model_shapes(description, tuning, device);
  const std::uint64_t values = shapes->parameters().value_bytes();
  const std::uint64_t trained = shapes->parameters().trained_bytes();
  if (trained == 0)
    throw UsageError("the freeze options and train_only leave no parameter to train");
  // The reserve for the program covers an ordinary step.
  const std::uint64_t step_bytes = data.step_bytes > 2 * kMebibyte ? data.step_bytes : 0;
  fixed_ = {
      .runtime = budget.other_bytes(runtime_bytes(description.vocabularies, device.compute_type)),
      .data = budget.is_for_host() ? data.bucket_bytes + step_bytes : 0,
      .weights = values + shapes->parameters().compute_weight_bytes(),
      .gradients = trained,
      .optimizer = Optimizer::bytes_for(optimizer, shapes->parameters()) +
                   (average.decay > 0 ? trained : 0)};
  const auto least_for_work = [&] {
    return std::max(pass_bytes(pass_memory(description, tuning, loss, device), pair_of(64, 64),
                               PassKind::training),
                    translation_bytes(description, data, 64));
  };
  constexpr std::uint64_t kLongSentence = 256;
  const MicroBatchShape longest =
      pair_of(std::max(data.longest_pair.longest_source, kLongSentence),
              std::max(data.longest_pair.longest_target, kLongSentence));
  const std::uint64_t for_search = translation_bytes(description, data, kLongSentence);
  // Threads give way to the longest pair, unless even one thread would leave no room for it.
  PassMemory alone = pass_memory(description, tuning, loss, device);
  alone.threads = 1;
  const std::uint64_t with_longest =
      fixed_.total() + std::max(pass_bytes(alone, longest, PassKind::training), for_search);
  const std::uint64_t threads_before = thread_reserve_bytes();
  const bool has_room = with_longest - threads_before + kBytesPerThread <= budget.limit();
  budget.fit_threads(device, has_room ? with_longest : fixed_.total() + least_for_work());
  fixed_.runtime -= threads_before - thread_reserve_bytes();
  micro_batcher_ =
      MicroBatcher(pass_memory(description, tuning, loss, device), tuning.recomputation);
  least_work_bytes_ = least_for_work();
  if (fixed_.total() + least_work_bytes_ > budget.limit()) {
    const std::uint64_t for_pair =
        pass_bytes(pass_memory(description, tuning, loss, device), longest, PassKind::training);
    const auto on_host = [&](std::uint64_t bytes) { return budget.is_for_host() ? bytes : 0; };
    const MemoryNeed need{
        {{"the weights, gradients and optimizer", fixed_.tensors(),
          model_remedy(description.options, tuning,
                       tuning.lora || description.pipeline.tokenizer().is_published)},
         {"the buckets of data", on_host(data.bucket_bytes),
          "lower bucket_size or num_workers, or remove very long lines from the corpora"},
         {"the batches of a step", on_host(step_bytes), "lower accum_count or batch_size"},
         for_pair >= for_search
             ? MemoryNeed::Part{fmt::format("a pair of {} tokens", longest.longest()), for_pair,
                                "use filtertoolong"}
             : MemoryNeed::Part{"validation's search", for_search, "lower valid_beam_size"},
         {"the threads' reserve", on_host(thread_reserve_bytes()),
          at::get_num_threads() > 1 ? "lower threads" : ""},
         {"the program", fixed_.runtime - on_host(thread_reserve_bytes())}}};
    throw UsageError(need.describe_shortage("this run", budget));
  }
  planned_runtime_ = reported_runtime_ = fixed_.runtime;
  give_rest_to_micro_batches();
}

void MemoryPlan::report() const {
  log::info("Memory: {}; up to {} for a piece of a step", describe(fixed_),
            format_bytes(micro_batcher_.micro_batch_bytes()));
}

void MemoryPlan::warn_of_skipped(const MicroBatch& too_large, std::string_view corpus) const {
  const EncodedPair pair = (*too_large.batch)[too_large.begin];
  log::repeated_warning(
      "skipped pairs",
      fmt::format(
          "Corpus {}, line {} is skipped: its {} + {} tokens need {}, more than is left of {}",
          corpus, pair.line, pair.source.size(), pair.target.size(), format_bytes(too_large.bytes),
          budget_.describe()));
}

void MemoryPlan::give_rest_to_micro_batches() {
  budget_.reserve(fixed_.runtime + fixed_.data - budget_.other_bytes(0));
  const std::uint64_t room = budget_.limit() - std::min(budget_.limit(), fixed_.total());
  micro_batcher_.set_room(room);
  // CUDA's allocator counts whole segments, which micro-batches of changing shapes do not fill.
  if (!budget_.is_for_host()) micro_batcher_.lower_micro_batch_bytes(room / 5 * 4);
}

void MemoryPlan::recover(std::int64_t step) {
  // A shortage that lasts costs one new start in so many steps.
  constexpr std::int64_t kInterval = 100;
  if (step % kInterval != 0) return;
  if (std::exchange(fixed_.runtime, planned_runtime_) > planned_runtime_) trim_heap();
  micro_batcher_.double_micro_batch_bytes();
  give_rest_to_micro_batches();
}

void MemoryPlan::keep_within_limit() {
  if (!budget_.is_for_host()) return;
  // What one more pass could add.
  const std::uint64_t margin = compute_overhead_bytes() / 3;
  const std::uint64_t reserved = fixed_.runtime + fixed_.data;
  // The heap's free pages count, since the next pass takes back whatever is trimmed.
  const std::uint64_t needed = resident_other_bytes() + margin;
  if (needed <= reserved) return;
  trim_heap();
  fixed_.runtime += rounded_up(needed - reserved);
  give_rest_to_micro_batches();
  if (fixed_.runtime <= reported_runtime_) return;
  reported_runtime_ = fixed_.runtime;
  log::info("The program and its data have grown, which leaves up to {} for a piece of a step",
            format_bytes(micro_batcher_.micro_batch_bytes()));
}

}  // namespace onmt
