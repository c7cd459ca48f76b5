#include "onmt/preprocess/token_counts.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/progress_bar.h"
#include "onmt/preprocess/drop_report.h"
#include "onmt/preprocess/parallel.h"
#include "onmt/preprocess/survey.h"
#include "transforms/pipeline.h"

namespace onmt {
namespace {

// A token's place is its block's number, then its own in the block.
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

}  // namespace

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
    pipelines.emplace_back(corpus.options.pipeline.without(kTokenNoise));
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
  // The report has a smaller corpus whole.
  if (total > kSurveyPairs) report_kept(subject, kept, dropped[0]);
}

// With tokenize, no text may be unknown to the model. With sampling, any piece may turn up later.
void TokenCounts::list_unseen_pieces(const PipelineSettings& pipeline) {
  std::uint64_t place = blocks_counted_++ << kPlaceBits;
  for (const Side side : kSides) {
    const bool samples = pipeline.samples_subwords(side) && !pipeline.uses(kOnmtTokenize);
    if (!pipeline.uses(kTokenize) && !samples) continue;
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

}  // namespace onmt
