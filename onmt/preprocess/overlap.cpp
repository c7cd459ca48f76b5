#include "onmt/preprocess/overlap.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <atomic>

#include "data/base/checksum.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/parallel.h"
#include "onmt/preprocess/survey.h"

namespace onmt {
namespace {

constexpr std::size_t kMostLinesListed = 20;

// By checksums. The tables are complete before threads mark their entries.
class ValidationIndex {
 public:
  explicit ValidationIndex(const StoredCorpus& valid) {
    for (const std::size_t block : valid.sample_blocks(kSurveyPairs, UINT64_MAX)) {
      for (const TextPair& pair : valid.read_block(block)) {
        const Key& key = keys_by_line_[pair.line] = {checksum(pair.source), checksum(pair.target)};
        has_source_[key.first] = has_pair_[key] = false;
      }
    }
  }

  void mark(const TextPair& pair) {
    const auto source = has_source_.find(checksum(pair.source));
    if (source == has_source_.end()) return;
    std::atomic_ref(source->second).store(true, std::memory_order_relaxed);
    const auto both = has_pair_.find(Key(source->first, checksum(pair.target)));
    if (both != has_pair_.end())
      std::atomic_ref(both->second).store(true, std::memory_order_relaxed);
  }

  [[nodiscard]] Overlap result() const {
    Overlap overlap{.checked = keys_by_line_.size()};
    for (const auto& [line, key] : keys_by_line_) {
      overlap.same_source += has_source_.at(key.first) ? 1 : 0;
      if (has_pair_.at(key) && ++overlap.same_pair <= kMostLinesListed)
        overlap.lines.push_back(line);
    }
    return overlap;
  }

 private:
  using Key = std::pair<std::uint64_t, std::uint64_t>;

  std::map<std::uint64_t, Key> keys_by_line_;
  absl::flat_hash_map<std::uint64_t, bool> has_source_;
  absl::flat_hash_map<Key, bool> has_pair_;
};

}  // namespace

std::optional<Overlap> find_overlap(const std::vector<Corpus>& corpora, std::size_t threads) {
  const std::vector<const Corpus*> valid = validation_corpora(corpora);
  if (valid.empty()) return std::nullopt;
  ValidationIndex index(valid[0]->stored);
  for (const Corpus& corpus : corpora) {
    if (!corpus.options.is_trained_on()) continue;
    const std::size_t blocks = corpus.stored.blocks();
    TaskProgress progress("looking for validation pairs in " + corpus.options.name);
    for_each_in_parallel(
        blocks, workers_for(blocks, threads), [&](std::size_t worker, std::size_t block) {
          for (const TextPair& pair : corpus.stored.read_block(block)) index.mark(pair);
          if (worker != 0) return;
          progress.update(static_cast<double>(block + 1) / static_cast<double>(blocks),
                          corpus.stored.pairs() * (block + 1) / blocks);
        });
  }
  return index.result();
}

}  // namespace onmt
