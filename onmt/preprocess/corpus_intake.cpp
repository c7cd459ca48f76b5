#include "onmt/preprocess/corpus_intake.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/drop_report.h"

namespace onmt {
namespace {

constexpr std::uint64_t kPairsBetweenUpdates = 1 << 14;

bool exceeds(std::string_view line, std::size_t max_words) {
  return max_words > 0 && count_tokens(line) > max_words;
}

std::string file_names(const CorpusInput& input) {
  const std::string first = input.files.front().string();
  return input.files.size() == 1 ? first : first + " and " + input.files.back().string();
}

std::string describe_empty(const CorpusInput& input, EmptySide empty) {
  const bool is_source = empty.side == Side::source;
  return fmt::format("{}{}{}: the {} is empty",
                     (is_source ? input.files.front() : input.files.back()).string(),
                     input.format == CorpusFormat::tmx ? ", unit " : ":", empty.line,
                     is_source ? "source" : "target");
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
  report_inner_returns("Corpus " + corpus.name, reader->inner_returns());
  CorpusRecord& record = shards.record();
  record.pairs_read = reader->totals().pairs;
  add_to(record.dropped, reader->totals().dropped);
  record.repaired = reader->totals().repaired;
  record.stripped_tags = reader->totals().stripped_tags;
  record.findings = repair_utf8(reader->findings());
}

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
    const bool is_paired = corpus.input.format == CorpusFormat::paired;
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
