#include "onmt/preprocess/survey.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <atomic>
#include <deque>

#include "data/base/checksum.h"
#include "data/base/conversation.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/drop_report.h"
#include "transforms/pipeline.h"

namespace onmt {
namespace {

// A line of plain text counts as its own source.
std::uint64_t source_key(const TextPair& pair) {
  return checksum(pair.source == kNoPrompt ? pair.target : pair.source);
}

constexpr std::uint64_t kSurveyBytes = 64 << 20;

class Surveyor {
 public:
  Surveyor(const Corpus& corpus, const Vocabularies& vocabularies)
      : vocabularies_(vocabularies),
        key_(corpus.training_key(/*seed=*/0, /*pass=*/0)),
        pipeline_(corpus.options.pipeline.before_vocabulary()),
        unfiltered_(corpus.options.pipeline.before_vocabulary().without(kFilterTooLong)) {}

  void add(const TextPair& pair) {
    ++survey_.pairs;
    const std::string_view reason = pipeline_.apply(pair, tokens_, key_);
    if (!reason.empty()) {
      ++survey_.dropped[std::string(reason)];
      if (reason != kFilterTooLong || !unfiltered_.apply(pair, tokens_, key_).empty()) return;
    }
    for (const Side side : kSides) {
      SideSurvey& totals = survey_.sides[side];
      ++totals.pairs_by_length[tokens_[side].size()];
      if (!reason.empty()) continue;
      const Vocabulary& vocabulary = vocabularies_[side];
      totals.tokens += tokens_[side].size();
      totals.unknown_tokens += static_cast<std::uint64_t>(
          std::ranges::count(vocabulary.encode(tokens_[side]), vocabulary.specials().unknown));
    }
  }

  void add_results_to(Survey& total) const {
    total.pairs += survey_.pairs;
    total.truncated += pipeline_.pairs_truncated();
    add_to(total.dropped, survey_.dropped);
    for (const Side side : kSides) {
      for (const auto& [length, pairs] : survey_.sides[side].pairs_by_length) {
        total.sides[side].pairs_by_length[length] += pairs;
      }
      total.sides[side].tokens += survey_.sides[side].tokens;
      total.sides[side].unknown_tokens += survey_.sides[side].unknown_tokens;
    }
  }

 private:
  const Vocabularies& vocabularies_;
  std::optional<std::uint64_t> key_;
  Pipeline pipeline_;
  Pipeline unfiltered_;
  TokenPair tokens_;
  Survey survey_;
};

double share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

constexpr std::size_t kMostLinesListed = 20;

// Finds validation pairs by their checksums. The tables are complete before any thread calls mark,
// which only sets flags in them.
class ValidationIndex {
 public:
  explicit ValidationIndex(const StoredCorpus& valid) {
    for (const std::size_t block : valid.sample_blocks(kSurveyPairs, UINT64_MAX)) {
      for (const TextPair& pair : valid.read_block(block)) {
        const Key& key = keys_by_line_[pair.line] = {source_key(pair), checksum(pair.target)};
        has_source_[key.first] = has_pair_[key] = false;
      }
    }
  }

  void mark(const TextPair& pair) {
    const auto source = has_source_.find(source_key(pair));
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

std::size_t SideSurvey::percentile(std::uint64_t percent) const {
  const std::uint64_t total = pairs_up_to(SIZE_MAX);
  std::uint64_t so_far = 0;
  for (const auto& [length, pairs] : pairs_by_length) {
    so_far += pairs;
    if (100 * so_far >= percent * total) return length;
  }
  return 0;
}

std::uint64_t SideSurvey::pairs_up_to(std::size_t length) const {
  std::uint64_t total = 0;
  for (const auto& [other, pairs] : pairs_by_length) total += other <= length ? pairs : 0;
  return total;
}

double SideSurvey::coverage() const {
  return share(tokens - unknown_tokens, tokens);
}

std::uint64_t Survey::kept() const {
  return pairs - total_of(dropped);
}

double Survey::share_too_long() const {
  const auto found = dropped.find(std::string(kFilterTooLong));
  return found == dropped.end() ? 0 : share(found->second, pairs);
}

Survey survey_corpus(const Corpus& corpus, const Vocabularies& vocabularies, std::size_t threads) {
  const std::vector<std::size_t> blocks = corpus.stored.sample_blocks(kSurveyPairs, kSurveyBytes);
  std::deque<Surveyor> surveyors;
  while (surveyors.size() < workers_for(blocks.size(), threads)) {
    surveyors.emplace_back(corpus, vocabularies);
  }
  for_each_in_parallel(blocks.size(), surveyors.size(), [&](std::size_t worker, std::size_t at) {
    for (const TextPair& pair : corpus.stored.read_block(blocks[at])) surveyors[worker].add(pair);
  });
  Survey total;
  for (const Surveyor& surveyor : surveyors) surveyor.add_results_to(total);
  return total;
}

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
