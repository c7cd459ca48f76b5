#include "onmt/train/loader/loader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/random.h"
#include "onmt/log/log.h"
#include "onmt/log/units.h"
#include "onmt/runtime/long_work.h"
#include "onmt/runtime/system_resources.h"
#include "transforms/pipeline.h"
#include "transforms/pipeline_json.h"
#include "transforms/terms/dictionary.h"

namespace onmt {
namespace {

// Changes whenever the same position would give other batches.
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

CorpusMixer make_mixer(const std::vector<const Corpus*>& corpora, std::uint64_t bucket_size,
                       std::uint64_t seed) {
  double sized_corpora = 0;
  double sized_pairs = 0;
  for (const Corpus* corpus : corpora) {
    if (!corpus->options.is_weighed_by_size) continue;
    ++sized_corpora;
    sized_pairs += static_cast<double>(corpus->stored.pairs());
  }
  std::vector<WeightedCorpus> weighted;
  weighted.reserve(corpora.size());
  for (const Corpus* corpus : corpora) {
    const auto pairs = static_cast<double>(corpus->stored.pairs());
    weighted.push_back({.corpus = &corpus->stored,
                        .weight = corpus->options.is_weighed_by_size
                                      ? pairs * sized_corpora / sized_pairs
                                      : corpus->options.weight});
  }
  return {std::move(weighted), bucket_size, seed};
}

// With several corpora, logs each one's share, and warns of those that are repeated heavily.
void report_planned_mix(const std::vector<const Corpus*>& corpora, const CorpusMixer& mixer) {
  constexpr double kHeavyRepetition = 10;  // Passes in one epoch.
  if (corpora.size() < 2) return;
  double total = 0;
  for (std::size_t index = 0; index < corpora.size(); ++index)
    total += mixer.pairs_per_bucket(index);
  for (std::size_t index = 0; index < corpora.size(); ++index) {
    const double passes = mixer.passes_per_epoch(index);
    const bool is_heavy = passes >= kHeavyRepetition;
    log::write(
        is_heavy ? "WARNING" : "INFO",
        fmt::format("Corpus {}: {:.1f}% of the pairs drawn, and {:.2f} passes in each epoch{}",
                    corpora[index]->options.name, 100 * mixer.pairs_per_bucket(index) / total,
                    passes,
                    is_heavy ? "; the model may learn it by heart. Lower its weight, or give "
                               "all corpora weight: size"
                             : ""));
  }
}

// The bytes in a bucket, on average, for each pair that is drawn from the corpus.
double bytes_per_pair(const BucketReader& reader, std::size_t corpus, const StoredCorpus& stored) {
  constexpr std::size_t kSampledBlocks = 8;
  constexpr std::size_t kPlanBytesPerPair = 20;  // Lengths, order and batches, while sorting.
  const std::size_t stride = (stored.blocks() + kSampledBlocks - 1) / kSampledBlocks;
  double text = 0;
  double sampled_text = 0;
  double sampled_bytes = 0;
  for (std::size_t block = 0; block < stored.blocks(); ++block) {
    text += stored.block_bytes(block);
    if (block % stride != 0) continue;
    const BlockSlice slice{.corpus = corpus, .block = block, .end = stored.block_pairs(block)};
    const Bucket sample = reader.read({&slice, 1});
    sampled_text += stored.block_bytes(block);
    sampled_bytes +=
        static_cast<double>(sample.pairs.bytes() + (sample.pairs.size() * kPlanBytesPerPair));
  }
  return sampled_bytes / sampled_text * text / static_cast<double>(stored.pairs());
}

// The heap that one worker needs for the transforms' caches and the longest pair of any corpus.
std::uint64_t transform_bytes(const PreparedData& data) {
  std::uint64_t most = 0;
  for (const Corpus& corpus : data.corpora) {
    const PipelineSettings& pipeline = corpus.options.pipeline;
    std::uint64_t text = 0;
    for (std::size_t block = 0; block < corpus.stored.blocks(); ++block) {
      text += corpus.stored.block_bytes(block);
    }
    for (const LongPair& pair : corpus.stored.longest()) {
      most = std::max(
          most, transform_heap_bytes(pipeline, pair.bytes) + transform_cache_bytes(pipeline, text));
    }
  }
  return most;
}

// All corpora and workers share the dictionaries.
std::uint64_t dictionary_bytes(const PreparedData& data) {
  Dictionaries all;
  for (const Corpus& corpus : data.corpora)
    all.merge(Dictionaries(corpus.options.pipeline.dictionaries));
  std::uint64_t bytes = 0;
  for (const auto& [key, dictionary] : all) bytes += dictionary->heap_bytes();
  return bytes;
}

}  // namespace

std::vector<const Corpus*> training_corpora(const PreparedData& data) {
  std::vector<const Corpus*> corpora;
  for (const Corpus& corpus : data.corpora) {
    if (!corpus.options.is_validation()) corpora.push_back(&corpus);
  }
  return corpora;
}

std::uint64_t loader_bytes(const PreparedData& data, const LoaderOptions& options) {
  constexpr double kVariation = 1.15;  // Between buckets, and in the heap.
  const auto corpora = training_corpora(data);
  const CorpusMixer mixer = make_mixer(corpora, options.bucket_size, /*seed=*/0);
  const BucketReader reader(corpora, data.tokenization.vocabularies, /*workers=*/1, /*seed=*/0);
  double bucket = 0;
  for (std::size_t corpus = 0; corpus < corpora.size(); ++corpus) {
    bucket +=
        mixer.pairs_per_bucket(corpus) * bytes_per_pair(reader, corpus, corpora[corpus]->stored);
  }
  return static_cast<std::uint64_t>(2 * kVariation * bucket) +
         (options.workers * transform_bytes(data)) + dictionary_bytes(data);
}

std::uint64_t batch_bytes(const PreparedData& data, const LoaderOptions& options) {
  // A list of ids may have doubled, and each pair is also listed for its rank and micro-batch.
  // Word alignments have about one link for each word, which takes as much as four ids.
  const bool has_links = std::ranges::any_of(
      data.corpora, [](const Corpus& corpus) { return corpus.options.uses_alignments; });
  const std::uint64_t bytes_per_token = has_links ? 88 : 24;
  constexpr std::uint64_t kBytesPerBatch = 1024;
  if (options.batch.unit == BatchUnit::tokens)
    return kBytesPerBatch + (options.batch.size * bytes_per_token);
  const auto corpora = training_corpora(data);
  const BucketReader reader(corpora, data.tokenization.vocabularies, /*workers=*/1, /*seed=*/0);
  double per_pair = 0;
  std::uint64_t pairs = 0;
  for (std::size_t corpus = 0; corpus < corpora.size(); ++corpus) {
    per_pair = std::max(per_pair, bytes_per_pair(reader, corpus, corpora[corpus]->stored));
    pairs += corpora[corpus]->stored.pairs();
  }
  pairs = std::min({pairs * corpora.size(), options.batch.size, options.bucket_size});
  return kBytesPerBatch + static_cast<std::uint64_t>(2 * per_pair * static_cast<double>(pairs));
}

std::vector<EncodedPairs> longest_pairs(const PreparedData& data) {
  const auto corpora = training_corpora(data);
  const BucketReader reader(corpora, data.tokenization.vocabularies, /*workers=*/1, /*seed=*/0);
  std::vector<EncodedPairs> batches;
  for (std::size_t corpus = 0; corpus < corpora.size(); ++corpus) {
    if (!corpora[corpus]->options.is_trained_on()) continue;
    const StoredCorpus& stored = corpora[corpus]->stored;
    for (const LongPair& pair : stored.longest()) {
      BlockSlice slice{.corpus = corpus};
      std::uint64_t index = pair.index;
      while (index >= stored.block_pairs(slice.block)) index -= stored.block_pairs(slice.block++);
      slice.begin = static_cast<std::uint32_t>(index);
      slice.end = slice.begin + 1;
      batches.push_back(reader.read({&slice, 1}).pairs);
    }
  }
  return batches;
}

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
    // The next bucket may be built in another thread's arena, which cannot reuse these pages.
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

double Loader::epochs_done() const {
  const double share =
      static_cast<double>(batches_taken_) / static_cast<double>(current_.plan.size());
  return (static_cast<double>(current_.start.bucket) + share) /
         static_cast<double>(mixer_.buckets_per_epoch());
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
  const std::uint64_t total = std::reduce(pairs_trained_.begin(), pairs_trained_.end());
  for (std::size_t corpus = 0; total > 0 && corpus < corpora_.size(); ++corpus) {
    const std::uint64_t pairs = pairs_trained_[corpus];
    const double drawn = std::lerp(static_cast<double>(current_.start.pairs_drawn[corpus]),
                                   static_cast<double>(current_.end.pairs_drawn[corpus]), share);
    log::info("Corpus {}: trained on {} pairs, {:.1f}% of all, in {:.2f} passes",
              corpora_[corpus]->options.name, pairs,
              100 * static_cast<double>(pairs) / static_cast<double>(total),
              drawn / static_cast<double>(corpora_[corpus]->stored.pairs()));
  }
}

void Loader::report(std::string_view subject) const {
  report_kept(subject, kept_, dropped_);
}

}  // namespace onmt
