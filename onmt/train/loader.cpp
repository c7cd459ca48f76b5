#include "onmt/train/loader.h"

#include <fmt/ranges.h>

#include <chrono>
#include <utility>

#include "data/checksum.h"
#include "data/errors.h"
#include "data/random.h"
#include "onmt/device/stop_signal.h"
#include "onmt/device/system_memory.h"
#include "onmt/log/log.h"
#include "onmt/log/stopwatch.h"
#include "onmt/log/units.h"

namespace onmt {
namespace {

std::string batching_digest(const std::vector<const Corpus*>& corpora,
                            const LoaderOptions& options) {
  std::string text = fmt::format("{} {} {}", options.batch.size,
                                 options.batch.unit == BatchUnit::tokens ? "tokens" : "sents",
                                 options.bucket_size);
  for (const Corpus* corpus : corpora) {
    const PipelineSettings& pipeline = corpus->options.pipeline;
    text += fmt::format("\n{} {} {} {} {}", corpus->options.name, corpus->options.weight,
                        pipeline.max_tokens.source, pipeline.max_tokens.target,
                        join_tokens(pipeline.transforms));
  }
  return to_hex(checksum(text));
}

}  // namespace

std::vector<const Corpus*> training_corpora(const PreparedData& data) {
  std::vector<const Corpus*> corpora;
  for (const Corpus& corpus : data.corpora) {
    if (!corpus.options.is_validation()) corpora.push_back(&corpus);
  }
  return corpora;
}

CorpusMixer make_mixer(const std::vector<const Corpus*>& corpora, const LoaderOptions& options,
                       std::uint64_t seed) {
  std::vector<WeightedCorpus> weighted;
  weighted.reserve(corpora.size());
  for (const Corpus* corpus : corpora)
    weighted.push_back({.corpus = &corpus->stored, .weight = corpus->options.weight});
  return {std::move(weighted), options.bucket_size, seed};
}

Loader::Loader(const PreparedData& data, const LoaderOptions& options, std::uint64_t seed,
               const DataPosition& start)
    : corpora_(training_corpora(data)),
      options_(options),
      seed_(seed),
      batching_(batching_digest(corpora_, options)),
      mixer_(make_mixer(corpora_, options, seed)),
      reader_(corpora_, data.coding.vocabularies, options.workers),
      next_start_{.bucket = start.bucket} {
  for (const Corpus* corpus : corpora_) {
    const auto found = start.pairs_drawn.find(corpus->options.name);
    next_start_.pairs_drawn.push_back(found == start.pairs_drawn.end() ? 0 : found->second);
  }
  start_loading();
  take_loaded();
  report("Training data, first bucket");
  report_unknown_tokens("Training data", current_.bucket);
  if (start.batching == batching_) {
    batches_taken_ = start.batches_taken;
  } else if (start.batches_taken > 0) {
    log::warning("The batches are cut differently now, so the current bucket starts again");
  }
}

void Loader::start_loading() {
  BucketPosition start = next_start_;
  auto slices = mixer_.draw(next_start_);
  loading_ =
      std::async(std::launch::async, [this, start = std::move(start), slices = std::move(slices)] {
        Loaded loaded{.start = start, .bucket = reader_.read(slices, stop_.get_token())};
        loaded.plan =
            plan_batches(loaded.bucket.pairs, options_.batch, derive_key(seed_, {start.bucket}));
        return loaded;
      });
}

void Loader::await_next_bucket() const {
  constexpr std::chrono::milliseconds kPause(50);
  while (loading_.wait_for(kPause) != std::future_status::ready) throw_if_stopping();
}

void Loader::take_loaded() {
  batches_taken_ = 0;
  DropCounts since_last_batch;
  // Wherever they start, two epochs hold a whole pass of every corpus.
  for (std::uint64_t tried = 0; tried < 2 * mixer_.buckets_per_epoch(); ++tried) {
    await_next_bucket();
    const std::size_t freed_bytes = current_.bucket.pairs.bytes();
    current_ = loading_.get();
    // The next bucket may be built in another thread's part of the heap.
    if (freed_bytes > kMebibyte) trim_heap();
    start_loading();
    kept_ += current_.bucket.pairs.size();
    for (const auto& [reason, pairs] : current_.bucket.dropped) {
      dropped_[reason] += pairs;
      if (tried < mixer_.buckets_per_epoch()) since_last_batch[reason] += pairs;
    }
    if (!current_.plan.empty()) return;
  }
  throw DataError(
      fmt::format("the transforms leave no training pair{}", describe_drops(since_last_batch)));
}

EncodedPairs Loader::next() {
  if (batches_taken_ >= current_.plan.size()) {
    const Stopwatch wait;
    take_loaded();
    wait_seconds_ += wait.seconds();
  }
  return gather_batch(current_.bucket.pairs, current_.plan[batches_taken_++]);
}

DataPosition Loader::position() const {
  DataPosition position{
      .bucket = current_.start.bucket, .batches_taken = batches_taken_, .batching = batching_};
  for (std::size_t corpus = 0; corpus < corpora_.size(); ++corpus) {
    position.pairs_drawn[corpora_[corpus]->options.name] = current_.start.pairs_drawn[corpus];
  }
  return position;
}

void Loader::report(std::string_view subject) const {
  report_kept(subject, kept_, dropped_);
}

}  // namespace onmt
