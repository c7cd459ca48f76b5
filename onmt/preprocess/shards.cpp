#include "onmt/preprocess/shards.h"

#include <algorithm>
#include <deque>

#include "data/errors.h"
#include "data/paths.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/corpus_writer.h"
#include "onmt/preprocess/drop_report.h"

namespace onmt {
namespace {

bool has_text(const CorpusOptions& corpus) {
  return path_exists(corpus.paths.source) && path_exists(corpus.paths.target);
}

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

bool matches_input(const InputStamp& stamp, const Path& path, ShardCheck check) {
  if (!path_exists(path)) return stamp.path == path.string();
  // A pipe may bring new text each time; train leaves reading it to onmt-preprocess.
  if (check == ShardCheck::every_block && !std::filesystem::is_regular_file(path)) return false;
  return stamp == InputStamp::of(path);
}

bool is_current(const CorpusRecord& record, const CorpusOptions& corpus, const DataOptions& data,
                ShardCheck check) {
  if (data.style == DataStyle::prefix) return true;
  return record.inputs.size() == 2 && matches_input(record.inputs[0], corpus.paths.source, check) &&
         matches_input(record.inputs[1], corpus.paths.target, check) &&
         record.shard_size == data.shard_size && record.max_src_words == corpus.max_words.source &&
         record.max_tgt_words == corpus.max_words.target;
}

bool is_usable(const CorpusRecord* record, const CorpusOptions& corpus, const DataOptions& data,
               ShardCheck check) {
  if (record == nullptr || !is_current(*record, corpus, data, check)) return false;
  try {
    const StoredCorpus stored(data.save_data, *record);
    for (std::size_t block = 0; check == ShardCheck::every_block && block < stored.blocks();
         ++block) {
      static_cast<void>(stored.read_block(block));
    }
    return true;
  } catch (const DataError&) {
    if (!has_text(corpus)) throw;
    log::warning("Corpus {}: its shards are incomplete or damaged, and will be rebuilt",
                 corpus.name);
    return false;
  }
}

std::vector<const CorpusOptions*> find_stale(const Manifest& manifest, const DataOptions& data,
                                             ShardCheck check) {
  std::vector<const CorpusOptions*> stale;
  for (const CorpusOptions& corpus : data.corpora) {
    if (is_usable(manifest.find(corpus.name), corpus, data, check)) continue;
    const bool from_flags = data.style == DataStyle::flags;
    const std::string key = from_flags ? corpus.name : fmt::format("data.{}.path", corpus.name);
    require_readable(corpus.paths.source, key + "_src");
    require_readable(corpus.paths.target, key + "_tgt");
    stale.push_back(&corpus);
  }
  return stale;
}

// Another recipe may share the prefix, so records of other corpora stay. Flag-style shards are
// trained on as a whole, so there they go.
Manifest merge_records(const Manifest& old, const std::deque<PendingCorpus>& written,
                       const DataOptions& data) {
  Manifest merged{.corpora = old.corpora, .options = data.for_manifest};
  for (const PendingCorpus& corpus : written) {
    std::erase_if(merged.corpora,
                  [&](const auto& record) { return record.name == corpus.record().name; });
    merged.corpora.push_back(corpus.record());
  }
  std::erase_if(merged.corpora, [&](const CorpusRecord& record) {
    return data.style == DataStyle::flags &&
           std::ranges::count(data.corpora, record.name, &CorpusOptions::name) == 0;
  });
  return merged;
}

void remove_replaced_shards(const Manifest& old, const Manifest& current, const Path& save_data) {
  for (const CorpusRecord& record : current.corpora) {
    const CorpusRecord* before = old.find(record.name);
    for (std::size_t shard = record.shards.size();
         before != nullptr && shard < before->shards.size(); ++shard) {
      remove_file(folder_of(save_data) / Path(before->shards[shard].file).filename());
    }
  }
}

void approve_all(const Manifest& manifest, const DataOptions& data, const CorpusApproval& approve) {
  if (!approve) return;
  for (const CorpusOptions& corpus : data.corpora) approve(*manifest.find(corpus.name));
}

Manifest write_stale(const DataOptions& data, ShardCheck check, const CorpusApproval& approve) {
  const File lock = lock_save_data(data);
  // Whoever held the lock may have done the work.
  const Manifest old = load_manifest(data);
  std::deque<PendingCorpus> written;
  for (const CorpusOptions* corpus : find_stale(old, data, check)) {
    log::info("Corpus {}: reading {} and {}", corpus->name, corpus->paths.source.string(),
              corpus->paths.target.string());
    written.emplace_back(*corpus, data.save_data, data.shard_size);
  }
  Manifest manifest = merge_records(old, written, data);
  approve_all(manifest, data, approve);
  for (PendingCorpus& corpus : written) corpus.commit();
  write_manifest(data.save_data, manifest);
  remove_replaced_shards(old, manifest, data.save_data);
  return manifest;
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

std::vector<Corpus> prepare_shards(const DataOptions& data, ShardCheck check,
                                   const CorpusApproval& approve) {
  Manifest manifest = load_manifest(data);
  if (!find_stale(manifest, data, check).empty() || data.style == DataStyle::flags) {
    manifest = write_stale(data, check, approve);
  } else {
    approve_all(manifest, data, approve);
  }
  std::vector<Corpus> corpora;
  for (const CorpusOptions& corpus : data.corpora) {
    const CorpusRecord& record = *manifest.find(corpus.name);
    if (data.style != DataStyle::prefix && !has_text(corpus)) {
      log::info("Corpus {}: its text is gone, so its shards are used as they are", corpus.name);
    }
    report_kept(fmt::format("Corpus {}, in {} shard{}", corpus.name, record.shards.size(),
                            record.shards.size() == 1 ? "" : "s"),
                record.pairs, record.dropped);
    corpora.push_back({.options = corpus, .stored = StoredCorpus(data.save_data, record)});
  }
  return corpora;
}

}  // namespace onmt
