#include "onmt/preprocess/staleness.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/storage/stored_corpus.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/parallel.h"

namespace onmt {
namespace {

using ShapingOptions = std::map<std::string, std::string>;

void add_reading_options(const CorpusOptions& corpus, const std::string& prefix,
                         ShapingOptions& options) {
  const auto add = [&](std::string_view key, const auto& value) {
    options[prefix + std::string(key)] = fmt::to_string(value);
  };
  const auto& [format, files, text, tsv, languages] = corpus.input;
  if (format != CorpusFormat::paired) add("format", format == CorpusFormat::tsv ? "tsv" : "tmx");
  if (!text.encoding.empty()) add("encoding", text.encoding);
  if (text.on_invalid != OnInvalid::error) {
    add("on_invalid", text.on_invalid == OnInvalid::skip ? "skip" : "replace");
  }
  if (tsv.delimiter) add("tsv_delimiter", *tsv.delimiter);
  if (tsv.has_header) add("tsv_header", *tsv.has_header);
  if (tsv.has_quotes) add("tsv_quotes", *tsv.has_quotes);
  if (!tsv.columns.empty()) add("tsv_columns", fmt::join(tsv.columns, "\t"));
  if (corpus.removes_duplicates) add("dedupe", true);
  for (const Side side : kSides) {
    if (!languages[side].empty()) add(side_name(side) + "_lang", languages[side]);
    if (corpus.max_words[side] > 0) add(side_name(side) + "_seq_length", corpus.max_words[side]);
  }
}

bool is_split_apart(const CorpusOptions& corpus, const DataOptions& data) {
  return data.valid_split &&
         (corpus.name == kValidCorpus || corpus.name == data.valid_split->corpus);
}

bool matches(const InputStamp& stored, const InputStamp& now, ShardCheck check) {
  if (!path_exists(now.path)) return stored.path == now.path;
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
    if (has_text(corpus)) return false;  // Reading it again finds the line.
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

}  // namespace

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
  // What this corpus loses depends on the one that is split.
  const auto split =
      std::ranges::find(data.corpora, data.valid_split->corpus, &CorpusOptions::name);
  for (const Path& file : split->input.files) record.inputs.push_back(InputStamp::of(file));
  add_reading_options(*split, "valid_split.", record.options);
  return record;
}

bool has_text(const CorpusOptions& corpus) {
  return !corpus.input.files.empty() && std::ranges::all_of(corpus.input.files, path_exists);
}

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
  for (const CorpusOptions* corpus : stale) {
    for (std::size_t file = 0; file < corpus->input.files.size(); ++file) {
      require_readable(corpus->input.files[file], corpus->path_keys[file]);
    }
  }
  return stale;
}

}  // namespace onmt
