#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "data/batching.h"
#include "onmt/preprocess/preprocess.h"
#include "onmt/train/loader/bucket.h"
#include "onmt/train/loader/loader_options.h"

// Mixes the training corpora by their weights, and turns them into a stream of batches.
namespace onmt {

// The corpora that are not for validation. An EncodedPair's `corpus` is an index into these.
std::vector<const Corpus*> training_corpora(const PreparedData& data);

// The most memory that a Loader is expected to hold, going by a few blocks of each corpus. It
// depends on the data and options alone.
std::uint64_t loader_bytes(const PreparedData& data, const LoaderOptions& options);

// The most memory that one of its batches is expected to take in a step.
std::uint64_t batch_bytes(const PreparedData& data, const LoaderOptions& options);

// Those of the manifest's longest training pairs that the transforms keep, each as a batch.
std::vector<EncodedPairs> longest_pairs(const PreparedData& data);

// How far training has come through the data. Resuming rebuilds one bucket and replays nothing.
// Checkpoints store the members under their names.
struct DataPosition {
  std::uint64_t bucket = 0;
  std::map<std::string, std::uint64_t> pairs_drawn;  // Before that bucket, by corpus.
  std::uint64_t batches_taken = 0;                   // From that bucket.
  std::string batching;      // A digest of the options that made those batches.
  std::uint64_t epochs = 0;  // Finished.
  std::map<std::string, std::uint64_t> pairs_trained;  // In all batches taken, by corpus.

  bool operator==(const DataPosition&) const = default;
};

// The endless stream of training batches: a function of the data, the options and the seed alone.
// It holds the current bucket, and builds the next on threads of its own. The Learner owns it, and
// only the training thread calls it.
class Loader {
 public:
  // Waits for the first batch. Throws DataError if the transforms leave none. `data` outlives this
  // object.
  Loader(const PreparedData& data, const LoaderOptions& options, std::uint64_t seed,
         const DataPosition& start = {});
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader() { stop_.request_stop(); }

  // Throws Interrupted if a stop signal comes while it waits for a bucket.
  EncodedPairs next();

  // Whether the next batch belongs to one of the first so many epochs. It waits as next() does.
  bool has_batch_within(std::uint64_t epochs);
  // About how many such batches remain, going by the current bucket.
  [[nodiscard]] std::uint64_t batches_within(std::uint64_t epochs) const;

  // The current bucket, and all its batches.
  [[nodiscard]] const EncodedPairs& bucket() const { return current_.bucket.pairs; }
  [[nodiscard]] const BatchPlan& plan() const { return current_.plan; }
  [[nodiscard]] std::uint64_t buckets_per_epoch() const { return mixer_.buckets_per_epoch(); }
  void await_next_bucket() const;

  // The epochs so far, with the part of the current one.
  [[nodiscard]] double epochs_done() const;
  // The position after the batches that next() has returned.
  [[nodiscard]] DataPosition position() const;
  // The time that next() has spent waiting for buckets.
  [[nodiscard]] double wait_seconds() const { return wait_seconds_; }

  // Logs what the transforms have kept of the buckets so far.
  void report(std::string_view subject) const;
  // Logs each corpus's share and passes, over the whole run.
  void report_mix() const;

 private:
  struct Loaded {
    BucketPosition start;
    BucketPosition end;
    Bucket bucket;
    BatchPlan plan;
  };

  void start_loading();
  // Moves on to the next bucket that has a batch.
  void take_loaded();
  void move_past_used_bucket();
  [[nodiscard]] std::uint64_t epochs_finished() const;

  std::vector<const Corpus*> corpora_;
  LoaderOptions options_;
  std::uint64_t seed_;
  std::string batching_;
  CorpusMixer mixer_;
  BucketReader reader_;
  BucketPosition next_start_;
  Loaded current_;
  std::uint64_t batches_taken_ = 0;
  std::vector<std::uint64_t> pairs_trained_;
  std::uint64_t kept_ = 0;
  DropCounts dropped_;
  double wait_seconds_ = 0;
  std::stop_source stop_;
  std::future<Loaded> loading_;  // Last, so that its thread ends before the rest is destroyed.
};

}  // namespace onmt
