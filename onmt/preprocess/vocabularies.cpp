#include "onmt/preprocess/vocabularies.h"

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/shards.h"
#include "onmt/preprocess/token_counts.h"

namespace onmt {
namespace {

// A file lists more tokens than its size limit, so that the limit can be raised without counting
// again, but not the millions that a large corpus has once or twice.
constexpr std::size_t kFewestListed = 250000;

// Null for any other file. A model starts with the bytes 0x0A, a length and 0x0A.
SharedSubwordModel load_if_sentencepiece_model(const Path& path) {
  if (is_read_once(path)) return nullptr;
  const File file = File::open(path);
  if (file.size() < 3) return nullptr;
  const std::string start = file.read_at(0, 3);
  if (start[0] != '\n' || start[2] != '\n') return nullptr;
  try {
    return load_subword_model(SubwordType::sentencepiece, path);
  } catch (const DataError&) {
    return nullptr;
  }
}

VocabularyList read_list(const Path& path, const VocabularyLimits& limits) {
  const SharedSubwordModel model = load_if_sentencepiece_model(path);
  if (!model) return read_vocabulary_file(path, limits);
  VocabularyList list{.is_of_sentencepiece = true};
  for (std::string& piece : model->pieces()) list.entries.push_back({.token = std::move(piece)});
  return list;
}

bool is_of_sentencepiece(const Path& path) {
  try {
    return read_list(path, {.max_size = 1}).is_of_sentencepiece;
  } catch (const DataError&) {
    return false;
  }
}

}  // namespace

bool will_write_vocabulary(const VocabularyOptions& vocabulary, Side side, bool overwrite) {
  if (vocabulary.files_are_inputs[side] || (side == Side::target && vocabulary.shared))
    return false;
  const Path& path = vocabulary.files[side];
  if (!path_exists(path)) return true;
  if (!overwrite || is_read_once(path)) return false;
  require_readable(path, side_name(side) + "_vocab");
  return !is_of_sentencepiece(path);
}

void count_vocabularies(const DataOptions& data, const std::vector<Corpus>& corpora,
                        bool overwrite) {
  const VocabularyOptions& vocabulary = data.vocabulary;
  TokenCounts counts(data, corpora);
  for (const Side side : kSides) {
    if (!will_write_vocabulary(vocabulary, side, overwrite)) continue;
    const std::size_t max_size = vocabulary.limits[side].max_size;
    const auto [entries, distinct] =
        counts.rank(side, max_size == 0 ? 0 : std::max(max_size, kFewestListed));
    const File lock = lock_save_data(data);
    write_vocabulary_file(vocabulary.files[side], entries);
    log::info(
        "Wrote {} with {}{} tokens", vocabulary.files[side].string(),
        entries.size() < distinct ? fmt::format("the most frequent {} of ", entries.size()) : "",
        distinct);
  }
}

Vocabulary load_vocabulary(const VocabularyOptions& vocabulary, Side side) {
  const Path& path = vocabulary.files[side];
  const VocabularyLimits& limits = vocabulary.limits[side];
  const std::string key = side_name(side);
  require_readable(path, key + "_vocab");
  const VocabularyList list = read_list(path, limits);
  auto [built, taken, left_out] =
      build_vocabulary(list, vocabulary.reserved, limits, vocabulary.specials[side]);
  if (taken == 0) {
    throw UsageError(fmt::format("{0}_vocab_size or {0}_words_min_frequency leaves no token of {1}",
                                 key, path.string()));
  }
  if (limits.min_frequency > 0 && !list.entries.front().count) {
    log::warning("{}_words_min_frequency has no effect: {} has no counts", key, path.string());
  }
  log::info(
      "Vocabulary {}: {} tokens{}", path.string(), built.size(),
      left_out == 0
          ? ""
          : fmt::format("; {1} more are left out by {0}_vocab_size or {0}_words_min_frequency", key,
                        left_out));
  return std::move(built);
}

}  // namespace onmt
