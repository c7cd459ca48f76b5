#include "onmt/preprocess/corpus_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <functional>

#include "data/checksum.h"
#include "data/errors.h"
#include "data/line_reader.h"
#include "data/paths.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/drop_report.h"

namespace onmt {
namespace {

constexpr std::size_t kLongestKept = 8;

// A corpus may have any name, but a file may not.
std::string file_name_part(std::string_view name) {
  std::string part;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || letter == '_' || letter == '-') {
      part += letter;
    } else {
      part += fmt::format("%{:02X}", byte);
    }
  }
  return part;
}

bool exceeds(const std::string& line, std::size_t max_words) {
  return max_words > 0 && count_tokens(line) > max_words;
}

[[noreturn]] void refuse_unequal(LineReader& source, LineReader& target) {
  for (std::string line; source.next(line) || target.next(line);) {
  }
  throw DataError(fmt::format("{} has {} lines but {} has {}; they must pair up line by line",
                              source.name(), source.lines_read(), target.name(),
                              target.lines_read()));
}

}  // namespace

PendingCorpus::PendingCorpus(const CorpusOptions& corpus, const Path& save_data,
                             std::uint64_t shard_size)
    : record_{.name = corpus.name,
              .inputs = {InputStamp::of(corpus.paths.source), InputStamp::of(corpus.paths.target)},
              .max_src_words = corpus.max_words.source,
              .max_tgt_words = corpus.max_words.target,
              .shard_size = shard_size} {
  LineReader sources(File::open(corpus.paths.source));
  LineReader targets(File::open(corpus.paths.target));
  ProgressBar progress;
  for (std::string source, target;;) {
    const bool has_source = sources.next(source);
    if (has_source != targets.next(target)) refuse_unequal(sources, targets);
    if (!has_source) break;
    if (++record_.lines % 65536 == 0) {
      progress.update(std::nullopt, fmt::format("{} lines read", record_.lines));
    }
    if (source.empty() || target.empty()) {
      ++record_.dropped[std::string(kEmptySide)];
    } else if (exceeds(source, corpus.max_words.source) ||
               exceeds(target, corpus.max_words.target)) {
      ++record_.dropped[std::string(kTooManyWords)];
    } else {
      store(save_data, source, target);
    }
  }
  if (record_.pairs == 0) {
    throw DataError(fmt::format("corpus {} has no pairs: {} and {} have {} lines{}", corpus.name,
                                sources.name(), targets.name(), record_.lines,
                                describe_drops(record_.dropped)));
  }
  finish_shard();
}

void PendingCorpus::store(const Path& save_data, const std::string& source,
                          const std::string& target) {
  if (shards_.empty() || shards_.back().pairs() == record_.shard_size) {
    if (!shards_.empty()) finish_shard();
    const Path path = with_suffix(
        save_data, fmt::format(".{}.{}.shard", file_name_part(record_.name), shards_.size()));
    shards_.emplace_back(path);
    record_.shards.push_back({.file = path.filename().string()});
  }
  shards_.back().add(record_.lines, source, target);
  note_length(source.size() + target.size());
  ++record_.pairs;
}

void PendingCorpus::finish_shard() {
  record_.shards.back().pairs = shards_.back().pairs();
  record_.shards.back().digest = to_hex(shards_.back().finish());
}

void PendingCorpus::note_length(std::uint64_t bytes) {
  auto& longest = record_.longest;
  if (longest.size() == kLongestKept && bytes <= longest.back().bytes) return;
  longest.insert(std::ranges::upper_bound(longest, bytes, std::greater(), &LongPair::bytes),
                 {.index = record_.pairs, .line = record_.lines, .bytes = bytes});
  if (longest.size() > kLongestKept) longest.pop_back();
}

void PendingCorpus::commit() {
  for (ShardWriter& shard : shards_) shard.commit();
}

}  // namespace onmt
