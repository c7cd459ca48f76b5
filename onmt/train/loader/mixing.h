#pragma once

#include <cstdint>
#include <vector>

#include "data/storage/corpus_mixer.h"
#include "onmt/preprocess/preprocess.h"

// How the training corpora are mixed, and what the log says about it.
namespace onmt {

// An EncodedPair's `corpus` is an index into these.
std::vector<const Corpus*> training_corpora(const PreparedData& data);

CorpusMixer make_mixer(const std::vector<const Corpus*>& corpora, std::uint64_t bucket_size,
                       std::uint64_t seed);

// With several corpora, logs each one's share, and warns of those that are repeated heavily.
void report_planned_mix(const std::vector<const Corpus*>& corpora, const CorpusMixer& mixer);

struct CorpusProgress {
  std::uint64_t pairs_trained = 0;  // In the batches taken, so after filtering.
  double passes = 0;
};

void report_achieved_mix(const std::vector<const Corpus*>& corpora,
                         const std::vector<CorpusProgress>& progress);

}  // namespace onmt
