#pragma once

#include <deque>

#include "data/storage/manifest.h"
#include "data/storage/shard.h"
#include "onmt/preprocess/options/data_options.h"
#include "onmt/preprocess/pair_selection.h"

// Reads one corpus from its text files, and writes its shards.
namespace onmt {

// One corpus's new shards, which have temporary names until they are committed. One thread uses it.
class PendingCorpus {
 public:
  // `record` must have the name, the inputs and the options; the rest is filled in here.
  PendingCorpus(CorpusRecord record, Path save_data, std::uint64_t shard_size);

  void add(const TextPair& pair);
  void drop(std::string_view reason) { ++record_.dropped[std::string(reason)]; }
  // Call this after the last pair. There must have been at least one.
  void finish();

  [[nodiscard]] CorpusRecord& record() { return record_; }
  [[nodiscard]] const CorpusRecord& record() const { return record_; }

  // Without this call the shards are removed.
  void commit();

 private:
  [[nodiscard]] Path shard_path(std::size_t number) const;
  void finish_shard();
  void note_length(const TextPair& pair);

  CorpusRecord record_;
  Path save_data_;
  std::uint64_t shard_size_;
  std::deque<ShardWriter> shards_;
};

// A corpus's part in valid_split.
struct SplitRole {
  HeldOutPairs* held_out = nullptr;  // The pairs to leave out of this corpus's shards.
  PendingCorpus* valid = nullptr;    // Set for the corpus that they are drawn from; it gets them.
};

// Reads the corpus's files to their end, and finishes its shards. Throws DataError if the files are
// wrong or leave no pair.
void take_in_corpus(const CorpusOptions& corpus, const Path& scratch_folder, SplitRole split,
                    PendingCorpus& shards);

}  // namespace onmt
