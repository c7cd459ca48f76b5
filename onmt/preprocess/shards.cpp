#include "onmt/preprocess/shards.h"

#include <algorithm>
#include <deque>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/corpus_intake.h"
#include "onmt/preprocess/drop_report.h"

namespace onmt {
namespace {

Manifest load_manifest(const DataOptions& data) {
  if (!path_exists(manifest_path(data.save_data))) return {};
  try {
    return read_manifest(data.save_data);
  } catch (const DataError& error) {
    if (!std::ranges::all_of(data.corpora, has_text)) throw;
    log::warning("{}. Rebuilding it now", error.what());
    return {};
  }
}

// Another recipe may share the prefix, so records of other corpora stay. Flag-style shards are
// known only by the manifest, so there they go, and the rest are in the order of the flags.
Manifest merge_records(const Manifest& old, const std::deque<PendingCorpus>& written,
                       const DataOptions& data) {
  Manifest merged{.corpora = old.corpora, .options = data.for_manifest};
  for (const PendingCorpus& corpus : written) {
    std::erase_if(merged.corpora,
                  [&](const auto& record) { return record.name == corpus.record().name; });
    merged.corpora.push_back(corpus.record());
  }
  if (data.style != DataStyle::flags) return merged;
  std::vector<CorpusRecord> named;
  named.reserve(data.corpora.size());
  for (const CorpusOptions& corpus : data.corpora) named.push_back(*merged.find(corpus.name));
  merged.corpora = std::move(named);
  return merged;
}

void remove_replaced_shards(const Manifest& old, const Manifest& current, const Path& save_data) {
  for (const CorpusRecord& record : current.corpora) {
    const CorpusRecord* before = old.find(record.name);
    if (before == nullptr || before->digest() == record.digest()) continue;
    for (std::size_t shard = 0; shard < before->shards.size(); ++shard) {
      const Path path = folder_of(save_data) / Path(before->shards[shard].file).filename();
      if (shard >= record.shards.size()) remove_file(path);
      remove_file(ids_path(path));
    }
  }
}

void approve_all(const Manifest& manifest, const DataOptions& data, const CorpusApproval& approve) {
  if (!approve) return;
  for (const CorpusOptions& corpus : data.corpora) approve(*manifest.find(corpus.name));
}

void recall_held_out(const Manifest& manifest, const Path& save_data, HeldOutPairs& held_out) {
  const StoredCorpus valid(save_data, *manifest.find(kValidCorpus));
  for (std::size_t block = 0; block < valid.blocks(); ++block) {
    for (const TextPair& pair : valid.read_block(block)) held_out.offer(pair);
  }
}

std::deque<PendingCorpus> take_in(const std::vector<const CorpusOptions*>& stale,
                                  const Manifest& old, const DataOptions& data) {
  std::deque<PendingCorpus> written;
  const auto start = [&](const CorpusOptions& corpus) -> PendingCorpus& {
    return written.emplace_back(describe_origin(corpus, data), data.save_data, data.shard_size);
  };
  std::optional<HeldOutPairs> held_out;
  for (const CorpusOptions* corpus : stale) {
    PendingCorpus& shards = start(*corpus);
    SplitRole split;
    if (data.valid_split && !held_out) {
      held_out.emplace(data.valid_split->pairs, data.valid_split->seed);
      if (corpus->name == data.valid_split->corpus) {
        split.valid = &start(*std::ranges::find(data.corpora, kValidCorpus, &CorpusOptions::name));
      } else {
        recall_held_out(old, data.save_data, *held_out);
      }
    }
    if (held_out) split.held_out = &*held_out;
    take_in_corpus(*corpus, folder_of(data.save_data), split, shards);
  }
  return written;
}

Manifest write_stale(const DataOptions& data, const std::vector<const CorpusOptions*>& stale,
                     const Manifest& old, const CorpusApproval& approve) {
  std::deque<PendingCorpus> written = take_in(stale, old, data);
  Manifest manifest = merge_records(old, written, data);
  approve_all(manifest, data, approve);
  for (PendingCorpus& corpus : written) corpus.commit();
  write_manifest(data.save_data, manifest);
  remove_replaced_shards(old, manifest, data.save_data);
  return manifest;
}

void report_stored(const CorpusRecord& record) {
  const std::string subject = "Corpus " + record.name;
  if (!record.findings.empty()) log::info("{}: read as {}", subject, record.findings);
  if (record.stripped_tags > 0) {
    log::info("{}: {} inline tags were stripped", subject, record.stripped_tags);
  }
  if (record.repaired > 0) {
    log::warning("{}: in {} pairs, invalid bytes were replaced by U+FFFD", subject,
                 record.repaired);
  }
  report_kept(fmt::format("{}, in {} shard{}", subject, record.shards.size(),
                          record.shards.size() == 1 ? "" : "s"),
              record.pairs, record.dropped);
}

}  // namespace

File lock_save_data(const DataOptions& data) {
  require_writable_folder(data.save_data, "save_data");
  File file = File::append(with_suffix(data.save_data, ".preprocess.lock"));
  if (!file.lock(/*wait=*/false)) {
    log::info("Waiting for another process that is writing {}", data.save_data.string());
    file.lock(/*wait=*/true);
  }
  return file;
}

OpenedShards prepare_shards(const DataOptions& data, ShardCheck check,
                            const CorpusApproval& approve) {
  const InputStamp stamp = InputStamp::of(manifest_path(data.save_data));
  Manifest manifest = load_manifest(data);
  auto stale = find_stale(manifest, data, check);
  if (!stale.empty() || data.style == DataStyle::flags) {
    const File lock = lock_save_data(data);
    // Whoever held the lock may have done the work.
    if (InputStamp::of(manifest_path(data.save_data)) != stamp) {
      manifest = load_manifest(data);
      stale = find_stale(manifest, data, check);
    }
    manifest = write_stale(data, stale, manifest, approve);
  } else {
    approve_all(manifest, data, approve);
  }
  OpenedShards opened{.were_written = !stale.empty()};
  for (const CorpusOptions& corpus : data.corpora) {
    const CorpusRecord& record = *manifest.find(corpus.name);
    if (data.style != DataStyle::prefix && !has_text(corpus)) {
      log::info("Corpus {}: its text is gone, so its shards are used as they are", corpus.name);
    } else if (std::ranges::any_of(corpus.input.files, is_read_once) &&
               std::ranges::count(stale, &corpus) == 0 &&
               !(data.valid_split && corpus.name == kValidCorpus)) {
      log::warning(
          "Corpus {}: its shards are used as they are; onmt-preprocess reads its pipe anew",
          corpus.name);
    }
    report_stored(record);
    opened.corpora.push_back(
        {.options = corpus, .record = record, .stored = StoredCorpus(data.save_data, record)});
  }
  return opened;
}

std::vector<Corpus> open_shards(const DataOptions& data) {
  const Manifest manifest = read_manifest(data.save_data);
  std::vector<Corpus> corpora;
  for (const CorpusOptions& corpus : data.corpora) {
    const CorpusRecord* record = manifest.find(corpus.name);
    if (record == nullptr) {
      throw DataError(
          fmt::format("{} has no corpus {}", manifest_path(data.save_data).string(), corpus.name));
    }
    corpora.push_back(
        {.options = corpus, .record = *record, .stored = StoredCorpus(data.save_data, *record)});
  }
  return corpora;
}

}  // namespace onmt
