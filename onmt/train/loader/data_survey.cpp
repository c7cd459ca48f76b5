#include "onmt/train/loader/data_survey.h"

#include <algorithm>

#include "transforms/pipeline.h"

namespace onmt {
namespace {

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

// For one worker: its caches, and the longest pair of any corpus.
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

}  // namespace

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
         (options.workers * transform_bytes(data));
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

}  // namespace onmt
