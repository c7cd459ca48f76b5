#include "onmt/preprocess/pretokenize.h"

#include <deque>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/shards.h"
#include "transforms/pipeline_json.h"

namespace onmt {
namespace {

constexpr std::uint64_t kWaveBytes = 4 << 20;  // Text that is encoded before any is written.

// Identifies what the ids depend on. That includes the release, since a later one may correct a
// transform.
std::string fingerprint(const PipelineSettings& pipeline, const Vocabularies& vocabularies) {
  return fmt::format("{} {} {} {}", ONMT_VERSION, pipeline_digest(pipeline),
                     to_hex(checksum(join_tokens(vocabularies.source.tokens()))),
                     to_hex(checksum(join_tokens(vocabularies.target.tokens()))));
}

class Pretokenizer {
 public:
  Pretokenizer(const DataOptions& data, const Corpus& corpus, const Vocabularies& vocabularies)
      : data_(data),
        corpus_(corpus),
        vocabularies_(vocabularies),
        fingerprint_(fingerprint(corpus.options.pipeline, vocabularies)),
        progress_("pretokenizing " + corpus.options.name) {}

  std::vector<IdsReader> prepare(ShardCheck check) {
    std::vector<IdsReader> readers;
    std::size_t written = 0;
    for (const ShardReader& shard : corpus_.stored.shards()) {
      if (!is_usable(shard, check)) {
        const File lock = lock_save_data(data_);
        write(shard);
        ++written;
      }
      readers.push_back(open(shard));
    }
    log::info("Corpus {}: pretokenized; the ids of {} of {} shards were written just now",
              corpus_.options.name, written, readers.size());
    return readers;
  }

  [[nodiscard]] IdsReader open(const ShardReader& shard) const {
    return {shard.file(), fingerprint_, {vocabularies_.source.size(), vocabularies_.target.size()}};
  }

 private:
  [[nodiscard]] bool is_usable(const ShardReader& shard, ShardCheck check) const {
    try {
      const IdsReader ids = open(shard);
      const std::size_t blocks =
          check == ShardCheck::every_block ? shard.file().blocks().size() : 0;
      for (std::size_t block = 0; block < blocks; ++block) ids.read(block, 0, 0, {});
      return true;
    } catch (const std::runtime_error&) {
      return false;
    }
  }

  void write(const ShardReader& shard) {
    const std::vector<BlockEntry>& blocks = shard.file().blocks();
    while (encoders_.size() < workers_for(blocks.size(), data_.threads)) {
      encoders_.emplace_back(corpus_.options.pipeline, vocabularies_);
    }
    BlockFileWriter file = create_ids_file(shard.file(), fingerprint_);
    for (std::size_t first = 0; first < blocks.size();) {
      std::vector<std::string> wave;
      for (std::uint64_t bytes = 0; first + wave.size() < blocks.size() && bytes < kWaveBytes;
           wave.emplace_back()) {
        bytes += blocks[first + wave.size()].bytes;
      }
      for_each_in_parallel(wave.size(), encoders_.size(), [&](std::size_t worker, std::size_t at) {
        encoders_[worker].encode(
            shard.read_block(first + at).pairs, std::nullopt,
            [&](const EncodedPair& pair, auto reason) { append_ids(wave[at], pair, reason); });
      });
      for (const std::string& block : wave) {
        pairs_written_ += blocks[first].pairs;
        file.write_block(block, blocks[first++].pairs);
      }
      progress_.update(
          static_cast<double>(pairs_written_) / static_cast<double>(corpus_.stored.pairs()),
          pairs_written_);
    }
    file.finish();
    file.commit();
  }

  const DataOptions& data_;
  const Corpus& corpus_;
  const Vocabularies& vocabularies_;
  std::string fingerprint_;
  std::deque<PairEncoder> encoders_;
  TaskProgress progress_;
  std::uint64_t pairs_written_ = 0;
};

}  // namespace

void pretokenize(const DataOptions& data, const Vocabularies& vocabularies, ShardCheck check,
                 std::vector<Corpus>& corpora) {
  for (Corpus& corpus : corpora) {
    if (!corpus.options.is_trained_on()) continue;
    if (corpus.options.pipeline.is_random()) {
      log::warning("Corpus {} is not pretokenized: its transforms are random", corpus.options.name);
    } else if (corpus.options.uses_alignments) {
      log::warning("Corpus {} is not pretokenized: ids hold no alignments", corpus.options.name);
    } else {
      corpus.ids = Pretokenizer(data, corpus, vocabularies).prepare(check);
    }
  }
}

void open_ids(const DataOptions& data, const Vocabularies& vocabularies,
              std::vector<Corpus>& corpora) {
  for (Corpus& corpus : corpora) {
    if (!corpus.options.is_trained_on() || corpus.options.pipeline.is_random() ||
        corpus.options.uses_alignments)
      continue;
    const Pretokenizer ids(data, corpus, vocabularies);
    for (const ShardReader& shard : corpus.stored.shards()) corpus.ids.push_back(ids.open(shard));
  }
}

}  // namespace onmt
