#include "onmt/preprocess/shards.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <tuple>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/options/faults.h"
#include "data/storage/stored_corpus.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/corpus_intake.h"
#include "onmt/preprocess/drop_report.h"

namespace onmt {
namespace {

using ShapingOptions = std::map<std::string, std::string>;

// Adds the options that decide how the corpus's text is read, unless they have their defaults.
void add_reading_options(const CorpusOptions& corpus, const std::string& prefix,
                         ShapingOptions& options) {
  const auto add = [&](std::string_view key, const auto& value) {
    options[prefix + std::string(key)] = fmt::to_string(value);
  };
  const CorpusInput& input = corpus.input;
  if (input.format != CorpusInput().format) add("format", input.format->name);
  if (!input.text.encoding.empty()) add("encoding", input.text.encoding);
  if (input.text.on_invalid != OnInvalid::error) add("on_invalid", name_of(input.text.on_invalid));
  for (const auto& [key, value] : input.stored_options) add(key, value);
  if (input.keeps_markup) add("keep_markup", true);
  if (corpus.removes_duplicates) add("dedupe", true);
  for (const Side side : kSides) {
    if (!input.languages[side].empty()) add(side_name(side) + "_lang", input.languages[side]);
    if (corpus.max_words[side] > 0) add(side_name(side) + "_seq_length", corpus.max_words[side]);
  }
}

// Whether this is the corpus that valid_split draws from, or the one that it makes.
bool is_split_apart(const CorpusOptions& corpus, const DataOptions& data) {
  return data.valid_split &&
         (corpus.name == kValidCorpus || corpus.name == data.valid_split->corpus);
}

// A new record with the corpus's name, its inputs as they are now, and the options that shape its
// shards.
CorpusRecord describe_origin(const CorpusOptions& corpus, const DataOptions& data) {
  CorpusRecord record{.name = corpus.name,
                      .options = {{"shard_size", fmt::to_string(data.shard_size)}}};
  for (const Path& file : corpus.input.files) record.inputs.push_back(InputStamp::of(file));
  add_reading_options(corpus, "", record.options);
  if (!data.valid_split) return record;
  record.options["valid_split"] = fmt::to_string(data.valid_split->pairs);
  record.options["valid_split_seed"] = fmt::to_string(data.valid_split->seed);
  record.options["valid_split.corpus"] = data.valid_split->corpus;
  if (is_split_apart(corpus, data)) return record;
  // This corpus loses its copies of the held-out pairs, so it also depends on the split corpus.
  const auto split =
      std::ranges::find(data.corpora, data.valid_split->corpus, &CorpusOptions::name);
  for (const Path& file : split->input.files) record.inputs.push_back(InputStamp::of(file));
  add_reading_options(*split, "valid_split.", record.options);
  return record;
}

bool has_text(const CorpusOptions& corpus) {
  return !corpus.input.files.empty() &&
         std::ranges::all_of(corpus.input.files, path_exists, file_holding);
}

bool matches(const InputStamp& stored, const InputStamp& now, ShardCheck check) {
  if (!path_exists(file_holding(now.path))) return stored.path == now.path;
  // Training leaves a pipe to onmt-preprocess, which may have emptied it already.
  if (is_read_once(now.path)) return check == ShardCheck::index && stored.path == now.path;
  return stored == now;
}

bool is_current(const CorpusRecord& record, const CorpusOptions& corpus, const DataOptions& data,
                ShardCheck check) {
  if (data.style == DataStyle::prefix) return true;
  const CorpusRecord origin = describe_origin(corpus, data);
  return record.options == origin.options &&
         std::ranges::equal(record.inputs, origin.inputs, [&](const auto& stored, const auto& now) {
           return matches(stored, now, check);
         });
}

bool is_usable(const CorpusRecord* record, const CorpusOptions& corpus, const DataOptions& data,
               ShardCheck check) {
  if (record == nullptr || !is_current(*record, corpus, data, check)) return false;
  if (corpus.on_empty == OnEmpty::error && record->dropped.contains(std::string(kEmptySide))) {
    if (has_text(corpus)) return false;  // Reading it again will name the line.
    throw DataError(
        fmt::format("corpus {} had pairs with an empty side, which its shards leave out; to use "
                    "them, set skip_empty_level to warning",
                    corpus.name));
  }
  try {
    const StoredCorpus stored(data.save_data, *record);
    const std::size_t blocks = check == ShardCheck::every_block ? stored.blocks() : 0;
    for_each_in_parallel(
        blocks, workers_for(blocks, data.threads),
        [&](std::size_t, std::size_t block) { std::ignore = stored.read_block(block); });
    return true;
  } catch (const DataError&) {
    if (!has_text(corpus)) throw;
    log::warning("Corpus {}: its shards are incomplete or damaged, and will be rebuilt",
                 corpus.name);
    return false;
  }
}

// The corpora whose shards are missing, damaged or older than their text. Shards whose text is gone
// never count as older. Throws UsageError if text is needed and cannot be read.
std::vector<const CorpusOptions*> find_stale(const Manifest& manifest, const DataOptions& data,
                                             ShardCheck check) {
  std::vector<const CorpusOptions*> stale;
  for (const CorpusOptions& corpus : data.corpora) {
    if (!is_usable(manifest.find(corpus.name), corpus, data, check)) stale.push_back(&corpus);
  }
  // The two parts of a split are written together, and first.
  const auto is_part = [&](const CorpusOptions* corpus) { return is_split_apart(*corpus, data); };
  if (std::erase_if(stale, is_part) > 0) {
    const auto first =
        std::ranges::find_if(data.corpora, [&](auto& corpus) { return is_part(&corpus); });
    stale.insert(stale.begin(), &*first);
  }
  Faults faults;
  for (const CorpusOptions* corpus : stale) {
    for (std::size_t file = 0; file < corpus->input.files.size(); ++file) {
      faults.check([&] {
        require_readable(file_holding(corpus->input.files[file]), corpus->path_keys[file]);
      });
    }
  }
  faults.throw_if_any();
  return stale;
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

// Another recipe may share the prefix, so the records of other corpora are kept. With flag-style
// input, onmt-train learns the corpora from the manifest alone, so it then lists only those of this
// run, in the order of the flags.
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

// For when the split corpus is current: takes the held-out pairs from the validation shards.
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

bool has_stale_shards(const DataOptions& data) {
  return !find_stale(load_manifest(data), data, ShardCheck::index).empty();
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
