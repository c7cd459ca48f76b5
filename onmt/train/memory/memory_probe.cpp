// Probes the memory with the largest micro-batches of the data; see memory_plan.h.

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/train/memory/memory_plan.h"

namespace onmt {
namespace {

// Of all the micro-batches that some batches are split into, keeps the one that needs most memory,
// and the pair with the longest sentence.
class WorstMicroBatches {
 public:
  WorstMicroBatches(const Model& model, MemoryPlan& memory, bool trains)
      : micro_batcher_(memory.micro_batcher()),
        limit_(memory.budget().describe()),
        trains_(trains),
        joins_sides_(model.spec().is_language_model()) {}

  void consider(const EncodedPairs& batch) {
    const MicroBatches split = micro_batcher_.split({&batch, 1}, trains_);
    for (const MicroBatch& pair : split.too_large) {
      if (shortest_too_large_ == 0 || length_of(pair.shape) < shortest_too_large_)
        shortest_too_large_ = length_of(pair.shape);
    }
    for (const MicroBatch& micro_batch : split.fitting) {
      const bool is_largest = micro_batch.bytes > largest_bytes_;
      if (is_largest) {
        largest_ = {};
        largest_bytes_ = micro_batch.bytes;
        longest_in_largest_ = length_of(micro_batch.shape);
      }
      for (std::size_t pair = micro_batch.begin; pair < micro_batch.end; ++pair) {
        if (is_largest) largest_.add(batch[pair]);
        const std::uint64_t tokens = length_of(MicroBatchShape().with(batch[pair]));
        if (tokens <= longest_tokens_) continue;
        longest_ = {};
        longest_.add(batch[pair]);
        longest_tokens_ = tokens;
      }
    }
  }

  void require_any_to_fit() const {
    if (largest_bytes_ > 0) return;
    throw UsageError(fmt::format(
        "no {} pair fits in {}: the shortest has {} tokens. Give the run more memory, or split the "
        "text into sentences",
        subject(), limit_, shortest_too_large_));
  }

  // One or two batches, each of which makes one micro-batch.
  [[nodiscard]] std::vector<EncodedPairs> batches() const {
    if (longest_in_largest_ == longest_tokens_) return {largest_};
    return {largest_, longest_};
  }

  void report() const {
    log::info("Rehearsed {}: pieces of up to {}, and sentences of up to {} tokens", subject(),
              format_bytes(largest_bytes_), longest_tokens_);
    if (shortest_too_large_ == 0) return;
    log::warning(
        "Some {} pairs, from {} tokens on, do not fit in {} and will be skipped; give the run more "
        "memory, or use filtertoolong",
        subject(), shortest_too_large_, limit_);
  }

 private:
  [[nodiscard]] std::uint64_t length_of(const MicroBatchShape& shape) const {
    return (joins_sides_ ? shape.joined() : shape).longest();
  }
  [[nodiscard]] std::string_view subject() const { return trains_ ? "training" : "validation"; }

  const MicroBatcher& micro_batcher_;
  std::string limit_;  // The memory limit, in words.
  bool trains_;
  bool joins_sides_;
  EncodedPairs largest_;
  EncodedPairs longest_;  // One pair.
  std::uint64_t largest_bytes_ = 0;
  std::uint64_t longest_in_largest_ = 0;
  std::uint64_t longest_tokens_ = 0;
  std::uint64_t shortest_too_large_ = 0;  // In tokens; 0 if all fit.
};

}  // namespace

void probe_training_memory(const Model& model, const PreparedData& data, const Loader& loader,
                           MemoryPlan& memory, const LossOptions& loss, std::uint64_t seed,
                           std::size_t batches_per_rank) {
  WorstMicroBatches worst(model, memory, /*trains=*/true);
  std::vector<EncodedPairs> step;
  for (const auto& members : loader.plan()) {
    step.push_back(gather_batch(loader.bucket(), members));
    if (step.size() < batches_per_rank && &members != &loader.plan().back()) continue;
    for (const EncodedPairs& batch : memory.micro_batcher().join(std::exchange(step, {})))
      worst.consider(batch);
  }
  worst.require_any_to_fit();
  for (const EncodedPairs& pair : longest_pairs(data)) worst.consider(pair);
  accumulate_gradients(model, worst.batches(), data.tokenization.vocabularies.target.specials(),
                       memory.micro_batcher(), loss, {.seed = seed});
  model.parameters().zero_gradients();
  worst.report();
}

void probe_validation_memory(const Model& model, const SpecialIds& specials,
                             const ValidationSet& set, MemoryPlan& memory) {
  WorstMicroBatches worst(model, memory, /*trains=*/false);
  set.for_each_batch([&](const EncodedPairs& batch) {
    worst.consider(batch);
    return true;
  });
  worst.require_any_to_fit();
  for (const EncodedPairs& batch : worst.batches())
    score_batch(model, batch, specials, memory.micro_batcher());
  worst.report();
}

}  // namespace onmt
