#include "onmt/preprocess/corpus_intake.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/drop_report.h"

namespace onmt {
namespace {

constexpr std::size_t kLongestKept = 8;

constexpr std::uint64_t kPairsBetweenUpdates = 1 << 14;

bool exceeds(std::string_view line, std::size_t max_words) {
  return max_words > 0 && count_tokens(line) > max_words;
}

std::string file_names(const CorpusInput& input) {
  const std::string first = input.files.front().string();
  return input.files.size() == 1 ? first : first + " and " + input.file_of(Side::target).string();
}

std::string describe_empty(const CorpusInput& input, EmptySide empty) {
  const bool is_source = empty.side == Side::source;
  return fmt::format("{}{}{}: the {} is empty", input.file_of(empty.side).string(),
                     input.format->before_line, empty.line, is_source ? "source" : "target");
}

void refuse_empty_side(const CorpusOptions& corpus, const ReadTotals& totals) {
  if (corpus.on_empty != OnEmpty::error || !totals.first_empty) return;
  throw DataError(fmt::format("{}; remove the pair, or set skip_empty_level to warning",
                              describe_empty(corpus.input, *totals.first_empty)));
}

void warn_of_empty_sides(const CorpusOptions& corpus, const ReadTotals& totals) {
  if (corpus.on_empty != OnEmpty::warning || !totals.first_empty) return;
  log::warning("{}. Such pairs are dropped, {} in all (see skip_empty_level)",
               describe_empty(corpus.input, *totals.first_empty),
               totals.dropped.at(std::string(kEmptySide)));
}

void store(const TextPair& pair, SplitRole split, PendingCorpus& shards) {
  const auto is_first = split.held_out == nullptr ? std::nullopt : split.held_out->meet(pair);
  if (!is_first) {
    shards.add(pair);
    return;
  }
  shards.drop(kHeldOut);
  if (*is_first && split.valid != nullptr) split.valid->add(pair);
}

template <class Take>
void read_pairs(const CorpusOptions& corpus, PendingCorpus& shards, const Take& take) {
  const auto reader = open_pairs(corpus.input);
  TaskProgress progress("reading " + corpus.name);
  std::uint64_t read = 0;
  for (TextPair pair; reader->next(pair);) {
    refuse_empty_side(corpus, reader->totals());
    if (++read % kPairsBetweenUpdates == 0) progress.update(reader->share_read(), read);
    if (exceeds(pair.source, corpus.max_words.source) ||
        exceeds(pair.target, corpus.max_words.target)) {
      shards.drop(kTooManyWords);
    } else {
      take(pair);
    }
  }
  refuse_empty_side(corpus, reader->totals());
  warn_of_empty_sides(corpus, reader->totals());
  if (const std::uint64_t returns = reader->inner_returns(); returns > 0)
    log::warning("Corpus {}: {}", corpus.name, describe_inner_returns(returns));
  CorpusRecord& record = shards.record();
  record.pairs_read = reader->totals().pairs;
  add_to(record.dropped, reader->totals().dropped);
  record.repaired = reader->totals().repaired;
  record.stripped_tags = reader->totals().stripped_tags;
  record.findings = repair_utf8(reader->findings());
}

// Finding duplicates and drawing validation pairs both need to see all pairs before storing any.
void take_in_two_passes(const CorpusOptions& corpus, const Path& scratch_folder, SplitRole split,
                        PendingCorpus& shards) {
  PairSpool spool(scratch_folder, corpus.removes_duplicates);
  read_pairs(corpus, shards, [&](const TextPair& pair) {
    spool.add(pair);
    if (split.valid != nullptr) split.held_out->offer(pair);
  });
  TaskProgress progress("storing " + corpus.name);
  std::uint64_t seen = 0;
  spool.replay([&](const TextPair& pair, bool is_duplicate) {
    if (++seen % kPairsBetweenUpdates == 0) {
      progress.update(static_cast<double>(seen) / static_cast<double>(spool.size()), seen);
    }
    if (is_duplicate) {
      shards.drop(kDuplicate);
    } else {
      store(pair, split, shards);
    }
  });
}

}  // namespace

PendingCorpus::PendingCorpus(CorpusRecord record, Path save_data, std::uint64_t shard_size)
    : record_(std::move(record)), save_data_(std::move(save_data)), shard_size_(shard_size) {
  // Removes the temporary files that a killed process may have left.
  for (std::size_t number = 0;; ++number) {
    const Path leftover = with_suffix(shard_path(number), kTemporarySuffix);
    if (!path_exists(leftover)) break;
    remove_file(leftover);
  }
}

Path PendingCorpus::shard_path(std::size_t number) const {
  return with_suffix(save_data_, fmt::format(".{}.{}.shard", file_name_part(record_.name), number));
}

void PendingCorpus::add(const TextPair& pair) {
  if (shards_.empty() || shards_.back().pairs() == shard_size_) {
    if (!shards_.empty()) finish_shard();
    const Path path = shard_path(shards_.size());
    shards_.emplace_back(path, record_.options.contains(CorpusInput::kAlignedKey));
    record_.shards.push_back({.file = path.filename().string()});
  }
  shards_.back().add(pair);
  note_length(pair);
  ++record_.pairs;
}

void PendingCorpus::finish() {
  finish_shard();
  shards_.back().close();
}

void PendingCorpus::finish_shard() {
  // Closing waits for the disk, so each shard is closed only once the next one is written.
  if (shards_.size() > 1) shards_[shards_.size() - 2].close();
  record_.shards.back().pairs = shards_.back().pairs();
  record_.shards.back().digest = to_hex(shards_.back().finish());
}

void PendingCorpus::note_length(const TextPair& pair) {
  const std::uint64_t bytes = pair.source.size() + pair.target.size();
  auto& longest = record_.longest;
  if (longest.size() == kLongestKept && bytes <= longest.back().bytes) return;
  longest.insert(std::ranges::upper_bound(longest, bytes, std::greater(), &LongPair::bytes),
                 {.index = record_.pairs, .line = pair.line, .bytes = bytes});
  if (longest.size() > kLongestKept) longest.pop_back();
}

void PendingCorpus::commit() {
  for (ShardWriter& shard : shards_) shard.commit();
}

void take_in_corpus(const CorpusOptions& corpus, const Path& scratch_folder, SplitRole split,
                    PendingCorpus& shards) {
  log::info("Corpus {}: reading {}", corpus.name, file_names(corpus.input));
  if (corpus.removes_duplicates || split.valid != nullptr) {
    take_in_two_passes(corpus, scratch_folder, split, shards);
  } else {
    read_pairs(corpus, shards, [&](const TextPair& pair) { store(pair, split, shards); });
  }
  const CorpusRecord& record = shards.record();
  if (split.valid != nullptr && record.pairs < split.valid->record().pairs) {
    throw DataError(fmt::format("valid_split takes {} pairs of corpus {} and leaves {}; lower it",
                                split.valid->record().pairs, corpus.name, record.pairs));
  }
  if (record.pairs == 0) {
    const bool is_paired = corpus.input.files.size() > 1;
    throw DataError(fmt::format("corpus {} has no pairs: {} {} {} {}{}", corpus.name,
                                file_names(corpus.input), is_paired ? "have" : "has",
                                record.pairs_read,
                                is_paired ? "lines" : "entries, read as " + record.findings,
                                describe_drops(record.dropped)));
  }
  shards.finish();
  if (split.valid == nullptr) return;
  split.valid->record().pairs_read = split.valid->record().pairs;
  split.valid->record().findings = "pairs held out from corpus " + corpus.name;
  split.valid->finish();
}

}  // namespace onmt
