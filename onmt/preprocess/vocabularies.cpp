#include "onmt/preprocess/vocabularies.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/unicode.h"
#include "data/storage/key_counter.h"
#include "data/vocabulary_file.h"
#include "onmt/log/log.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/corpus.h"
#include "onmt/preprocess/drop_report.h"
#include "onmt/preprocess/shards.h"
#include "onmt/preprocess/survey.h"
#include "transforms/pipeline.h"
#include "transforms/subwords/bpe_model.h"

namespace onmt {
namespace {

// A token's position in the corpora is its block's number, followed by this many bits for its
// position in the block.
constexpr unsigned kPlaceBits = 26;

std::size_t largest_corpus_blocks(const std::vector<Corpus>& corpora) {
  std::size_t blocks = 0;
  for (const Corpus& corpus : corpora) blocks = std::max(blocks, corpus.stored.blocks());
  return blocks;
}

struct Ranked {
  std::string token;
  KeyCount total;

  bool operator<(const Ranked& other) const {
    return total.count != other.total.count ? total.count > other.total.count
                                            : total.first < other.total.first;
  }
};

// A file lists more tokens than its size limit, so that the limit can be raised without counting
// again, but not the millions that a large corpus has once or twice.
constexpr std::size_t kFewestListed = 250000;

// Returns null for any other kind of file. A SentencePiece model starts with the bytes 0x0A, a
// length and 0x0A.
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

struct RankedTokens {
  // By falling count, then by first appearance, without the special tokens.
  std::vector<VocabularyEntry> entries;
  std::uint64_t distinct = 0;  // Also counts the tokens that `entries` has no room for.
};

// Counts the tokens that the training corpora's pipelines give, exactly, whatever their number.
class TokenCounts {
 public:
  // Throws DataError if a corpus has no pair left.
  TokenCounts(const DataOptions& data, const std::vector<Corpus>& corpora);

  // The `limit` most frequent tokens, or all if it is 0. Call it once for each side. With a shared
  // vocabulary, the source has the tokens of both.
  RankedTokens rank(Side side, std::size_t limit);

 private:
  KeyCounter& counter(Side side) { return side == Side::source || is_shared_ ? source_ : target_; }
  void count(const Corpus& corpus, std::uint64_t sample_pairs);
  void list_unseen_pieces(const PipelineSettings& pipeline);

  bool is_shared_;
  std::size_t workers_;
  KeyCounter source_;
  KeyCounter target_;
  std::uint64_t blocks_counted_ = 0;
};

TokenCounts::TokenCounts(const DataOptions& data, const std::vector<Corpus>& corpora)
    : is_shared_(data.vocabulary.shared),
      workers_(workers_for(largest_corpus_blocks(corpora), data.threads)),
      source_(folder_of(data.save_data), workers_),
      target_(folder_of(data.save_data), workers_) {
  for (const Corpus& corpus : corpora) {
    if (!corpus.options.is_trained_on()) continue;
    count(corpus, data.vocabulary.sample_pairs);
    list_unseen_pieces(corpus.options.pipeline);
  }
}

void TokenCounts::count(const Corpus& corpus, std::uint64_t sample_pairs) {
  const StoredCorpus& stored = corpus.stored;
  const std::uint64_t total =
      sample_pairs > 0 ? std::min(sample_pairs, stored.pairs()) : stored.pairs();
  std::size_t blocks = 0;
  std::uint64_t in_blocks = 0;
  while (in_blocks < total) in_blocks += stored.block_pairs(blocks++);

  std::deque<Pipeline> pipelines;
  for (std::size_t worker = 0; worker < workers_for(blocks, workers_); ++worker) {
    pipelines.emplace_back(corpus.options.pipeline.before_vocabulary());
  }
  std::vector<DropCounts> dropped(pipelines.size());
  const auto key = corpus.training_key(/*seed=*/0, /*pass=*/0);
  TaskProgress progress("counting the tokens of " + corpus.options.name);
  for_each_in_parallel(blocks, pipelines.size(), [&](std::size_t worker, std::size_t block) {
    TextBlock text = stored.read_block(block);
    if (block + 1 == blocks) text.pairs.resize(text.pairs.size() - (in_blocks - total));
    std::uint64_t place = (blocks_counted_ + block) << kPlaceBits;
    TokenPair tokens;
    for (const TextPair& pair : text) {
      if (const auto reason = pipelines[worker].apply(pair, tokens, key); !reason.empty()) {
        ++dropped[worker][std::string(reason)];
        continue;
      }
      for (const Side side : kSides) {
        for (const std::string& token : tokens[side])
          counter(side).add(worker, token, {1, place++});
      }
    }
    const double share = static_cast<double>(block + 1) / static_cast<double>(blocks);
    if (worker == 0) progress.update(share, total * (block + 1) / blocks);
  });
  blocks_counted_ += blocks;

  for (const DropCounts& more : std::span(dropped).subspan(1)) add_to(dropped[0], more);
  const std::string subject =
      fmt::format("Corpus {}, after transforms{}", corpus.options.name,
                  total < stored.pairs() ? " (the first n_sample pairs)" : "");
  const std::uint64_t kept = total - total_of(dropped[0]);
  if (kept == 0) {
    throw DataError(fmt::format("{}: no pair is left{}", subject, describe_drops(dropped[0])));
  }
  // For a smaller corpus, the report gives the same numbers later.
  if (total > kSurveyPairs) report_kept(subject, kept, dropped[0]);
}

// Adds the subword model's pieces that the corpora did not contain. With tokenize, no text may ever
// be unknown to the model, and with sampling any piece may turn up later.
void TokenCounts::list_unseen_pieces(const PipelineSettings& pipeline) {
  std::uint64_t place = blocks_counted_++ << kPlaceBits;
  for (const Side side : kSides) {
    const bool samples = pipeline.samples_subwords(side) && !pipeline.tokenizer().respells_pieces;
    if (!pipeline.tokenizer().covers_any_text && !samples) continue;
    for (const std::string& piece : pipeline.subword_models[side]->pieces()) {
      counter(side).add(0, piece, {.count = 0, .first = place++});
    }
  }
}

RankedTokens TokenCounts::rank(Side side, std::size_t limit) {
  RankedTokens ranked;
  std::vector<Ranked> best;  // Once it is full, a heap with the worst on top.
  counter(side).drain([&](std::string_view token, KeyCount total) {
    if (is_special_token(token)) return;
    ++ranked.distinct;
    if (limit == 0 || best.size() < limit) {
      best.push_back({.token = std::string(token), .total = total});
      if (best.size() == limit) std::ranges::make_heap(best, std::less<>());
    } else if (Ranked{.total = total} < best.front()) {
      std::ranges::pop_heap(best, std::less<>());
      best.back() = {.token = std::string(token), .total = total};
      std::ranges::push_heap(best, std::less<>());
    }
  });
  std::ranges::sort(best, std::less<>());
  ranked.entries.reserve(best.size());
  for (auto& [token, total] : best) ranked.entries.push_back({std::move(token), total.count});
  return ranked;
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

void warn_of_foreign_vocabularies(const DataOptions& data, const std::vector<Corpus>& corpora,
                                  const Vocabularies& vocabularies) {
  const PipelineSettings& pipeline = corpora[0].options.pipeline;
  const auto is_cut_otherwise = [&](const Corpus& corpus) {
    return corpus.options.pipeline.find_tokenizer() != pipeline.find_tokenizer();
  };
  if (pipeline.tokenizer().respells_pieces || std::ranges::any_of(corpora, is_cut_otherwise))
    return;
  for (const Side side : kSides) {
    if (!pipeline.subword_models[side] || (side == Side::target && data.vocabulary.shared))
      continue;
    const Tokens pieces = pipeline.subword_models[side]->pieces();
    std::unordered_set<std::string_view> known(pieces.begin(), pieces.end());
    if (data.vocabulary.shared && pipeline.subword_models.target != pipeline.subword_models.source)
      continue;
    known.insert(data.vocabulary.reserved.begin(), data.vocabulary.reserved.end());
    // Text that a model has no piece for gives tokens too, but few and short ones.
    const auto foreign = std::ranges::count_if(vocabularies[side].tokens(), [&](const auto& token) {
      return !known.contains(token) && !is_special_token(token) &&
             !token.starts_with(kFillerToken) &&
             count_characters(replace_all(token, kBpeContinues, "")) > 1;
    });
    if (foreign * (pipeline.tokenizer().covers_any_text ? 1000 : 20) <= vocabularies[side].size())
      continue;
    log::warning(
        "{} has {} tokens that the subword model never gives, so it was made for another; "
        "onmt-preprocess -overwrite counts it anew",
        data.vocabulary.files[side].string(), foreign);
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
