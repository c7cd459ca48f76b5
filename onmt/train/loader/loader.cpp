#include "onmt/train/loader/loader.h"

#include <fmt/ranges.h>

#include <chrono>
#include <cmath>
#include <utility>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/random.h"
#include "onmt/runtime/stop_signal.h"
#include "onmt/runtime/system_memory.h"
#include "onmt/log/log.h"
#include "onmt/log/stopwatch.h"
#include "onmt/log/units.h"
#include "transforms/pipeline_json.h"

namespace onmt {
namespace {

std::string batching_digest(const std::vector<const Corpus*>& corpora,
                            const LoaderOptions& options) {
  std::string text = fmt::format("{} {} {} {}", options.batch.size, options.batch.multiple,
                                 options.batch.unit == BatchUnit::tokens ? "tokens" : "sents",
                                 options.bucket_size);
  for (const Corpus* corpus : corpora) {
    const CorpusOptions& own = corpus->options;
    text += fmt::format("\n{} {} {} {}", own.name, own.weight, own.is_weighed_by_size,
                        pipeline_digest(own.pipeline));
  }
  return to_hex(checksum(text));
}

}  // namespace

Loader::Loader(const PreparedData& data, const LoaderOptions& options, std::uint64_t seed,
               const DataPosition& start)
    : corpora_(training_corpora(data)),
      options_(options),
      seed_(seed),
      batching_(batching_digest(corpora_, options)),
      mixer_(make_mixer(corpora_, options.bucket_size, seed)),
      reader_(corpora_, data.tokenization.vocabularies, options.workers, seed),
      next_start_{.bucket = start.bucket} {
  for (const Corpus* corpus : corpora_) {
    const auto count_in = [&](const std::map<std::string, std::uint64_t>& counts) {
      const auto found = counts.find(corpus->options.name);
      return found == counts.end() ? 0 : found->second;
    };
    next_start_.pairs_drawn.push_back(count_in(start.pairs_drawn));
    pairs_trained_.push_back(count_in(start.pairs_trained));
  }
  if (start.batching != batching_) mixer_.renumber(next_start_);
  report_planned_mix(corpora_, mixer_);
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
  Loaded empty{.start = next_start_};
  auto slices = mixer_.draw(next_start_);
  empty.end = next_start_;
  loading_ =
      std::async(std::launch::async, [this, empty = std::move(empty), slices = std::move(slices)] {
        Loaded loaded = empty;
        loaded.bucket = reader_.read(slices, stop_.get_token());
        loaded.plan = plan_batches(loaded.bucket.pairs, options_.batch,
                                   derive_key(seed_, {empty.start.bucket}));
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
    add_to(dropped_, current_.bucket.dropped);
    if (tried < mixer_.buckets_per_epoch()) add_to(since_last_batch, current_.bucket.dropped);
    if (!current_.plan.empty()) return;
  }
  throw DataError(
      fmt::format("the transforms leave no training pair{}", describe_drops(since_last_batch)));
}

void Loader::move_past_used_bucket() {
  if (batches_taken_ < current_.plan.size()) return;
  const Stopwatch wait;
  take_loaded();
  wait_seconds_ += wait.seconds();
}

EncodedPairs Loader::next() {
  move_past_used_bucket();
  EncodedPairs batch = gather_batch(current_.bucket.pairs, current_.plan[batches_taken_++]);
  for (std::size_t pair = 0; pair < batch.size(); ++pair) ++pairs_trained_[batch[pair].corpus];
  return batch;
}

std::uint64_t Loader::epochs_finished() const {
  const bool is_used_up = batches_taken_ >= current_.plan.size();
  return (is_used_up ? current_.end : current_.start).bucket / mixer_.buckets_per_epoch();
}

bool Loader::has_batch_within(std::uint64_t epochs) {
  if (epochs_finished() < epochs) move_past_used_bucket();
  return epochs_finished() < epochs;
}

std::uint64_t Loader::batches_within(std::uint64_t epochs) const {
  if (epochs_finished() >= epochs) return 0;
  const std::uint64_t buckets = (epochs * mixer_.buckets_per_epoch()) - current_.start.bucket;
  return (buckets * current_.plan.size()) - batches_taken_;
}

DataPosition Loader::position() const {
  // A bucket that is used up is left behind, so that other batch options cannot start it again.
  const bool is_used_up = batches_taken_ >= current_.plan.size();
  const BucketPosition& start = is_used_up ? current_.end : current_.start;
  DataPosition position{.bucket = start.bucket,
                        .batches_taken = is_used_up ? 0 : batches_taken_,
                        .batching = batching_,
                        .epochs = epochs_finished()};
  for (std::size_t corpus = 0; corpus < corpora_.size(); ++corpus) {
    const std::string& name = corpora_[corpus]->options.name;
    position.pairs_drawn[name] = start.pairs_drawn[corpus];
    position.pairs_trained[name] = pairs_trained_[corpus];
  }
  return position;
}

void Loader::report_mix() const {
  const double share =
      static_cast<double>(batches_taken_) / static_cast<double>(current_.plan.size());
  std::vector<CorpusProgress> progress;
  for (std::size_t corpus = 0; corpus < corpora_.size(); ++corpus) {
    const double drawn = std::lerp(static_cast<double>(current_.start.pairs_drawn[corpus]),
                                   static_cast<double>(current_.end.pairs_drawn[corpus]), share);
    progress.push_back({.pairs_trained = pairs_trained_[corpus],
                        .passes = drawn / static_cast<double>(corpora_[corpus]->stored.pairs())});
  }
  report_achieved_mix(corpora_, progress);
}

void Loader::report(std::string_view subject) const {
  report_kept(subject, kept_, dropped_);
}

}  // namespace onmt
