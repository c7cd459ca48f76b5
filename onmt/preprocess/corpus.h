#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "data/storage/ids_file.h"
#include "data/storage/stored_corpus.h"
#include "onmt/preprocess/options/data_options.h"
#include "transforms/pipeline.h"

// A preprocessed corpus, the encoder that turns its pairs into ids, and the loop that spreads its
// blocks over threads.
namespace onmt {

// A corpus as the recipe describes it, with its shards.
struct Corpus {
  CorpusOptions options;
  CorpusRecord record;
  StoredCorpus stored;
  std::vector<IdsReader> ids;  // One for each shard if it is pretokenized, else none.

  // The key of the random transforms in one pass, for Pipeline::apply. A validation corpus has
  // none.
  [[nodiscard]] std::optional<std::uint64_t> training_key(std::uint64_t seed,
                                                          std::uint64_t pass) const;
};

// The corpus named valid, and then the other validation corpora in order. The first one decides
// which checkpoint is the best.
std::vector<const Corpus*> validation_corpora(const std::vector<Corpus>& corpora);

// Runs text pairs through the transforms and looks up their ids. Each thread needs its own. The
// vocabularies must outlive it.
class PairEncoder {
 public:
  PairEncoder(const PipelineSettings& settings, const Vocabularies& vocabularies)
      : pipeline_(settings, &vocabularies), vocabularies_(vocabularies) {}
  // The pairs have links too, if the corpus uses_alignments.
  PairEncoder(const CorpusOptions& corpus, const Vocabularies& vocabularies);

  // The visitor is called for each pair, dropped or not. See Pipeline::apply for the key.
  void encode(std::span<const TextPair> pairs, std::optional<std::uint64_t> training_key,
              const IdsVisitor& visit);

 private:
  Pipeline pipeline_;
  const Vocabularies& vocabularies_;
  std::string corpus_;  // Its name, for warnings.
};

// How many threads are worth starting for that many blocks; at most `threads`.
std::size_t workers_for(std::size_t blocks, std::size_t threads);

// Calls work(worker, item) once for each item, in about their order. Worker 0 is the calling
// thread. The first exception ends the work, and is thrown here.
void for_each_in_parallel(std::size_t items, std::size_t workers,
                          const std::function<void(std::size_t, std::size_t)>& work);

}  // namespace onmt
