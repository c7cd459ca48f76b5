#include "onmt/train/loader/mixing.h"

#include <algorithm>
#include <utility>

#include "onmt/log/log.h"

namespace onmt {
namespace {

constexpr double kHeavyRepetition = 10;  // Passes in one epoch.

}  // namespace

std::vector<const Corpus*> training_corpora(const PreparedData& data) {
  std::vector<const Corpus*> corpora;
  for (const Corpus& corpus : data.corpora) {
    if (!corpus.options.is_validation()) corpora.push_back(&corpus);
  }
  return corpora;
}

CorpusMixer make_mixer(const std::vector<const Corpus*>& corpora, std::uint64_t bucket_size,
                       std::uint64_t seed) {
  double sized_corpora = 0;
  double sized_pairs = 0;
  for (const Corpus* corpus : corpora) {
    if (!corpus->options.is_weighed_by_size) continue;
    ++sized_corpora;
    sized_pairs += static_cast<double>(corpus->stored.pairs());
  }
  std::vector<WeightedCorpus> weighted;
  weighted.reserve(corpora.size());
  for (const Corpus* corpus : corpora) {
    const auto pairs = static_cast<double>(corpus->stored.pairs());
    weighted.push_back({.corpus = &corpus->stored,
                        .weight = corpus->options.is_weighed_by_size
                                      ? pairs * sized_corpora / sized_pairs
                                      : corpus->options.weight});
  }
  return {std::move(weighted), bucket_size, seed};
}

void report_planned_mix(const std::vector<const Corpus*>& corpora, const CorpusMixer& mixer) {
  if (corpora.size() < 2) return;
  double total = 0;
  for (std::size_t index = 0; index < corpora.size(); ++index)
    total += mixer.pairs_per_bucket(index);
  for (std::size_t index = 0; index < corpora.size(); ++index) {
    const double passes = mixer.passes_per_epoch(index);
    const bool is_heavy = passes >= kHeavyRepetition;
    log::write(
        is_heavy ? "WARNING" : "INFO",
        fmt::format("Corpus {}: {:.1f}% of the pairs drawn, and {:.2f} passes in each epoch{}",
                    corpora[index]->options.name, 100 * mixer.pairs_per_bucket(index) / total,
                    passes,
                    is_heavy ? "; the model may learn it by heart. Lower its weight, or give "
                               "all corpora weight: size"
                             : ""));
  }
}

void report_achieved_mix(const std::vector<const Corpus*>& corpora,
                         const std::vector<CorpusProgress>& progress) {
  std::uint64_t total = 0;
  for (const CorpusProgress& corpus : progress) total += corpus.pairs_trained;
  for (std::size_t index = 0; total > 0 && index < corpora.size(); ++index) {
    const auto [pairs, passes] = progress[index];
    log::info("Corpus {}: trained on {} pairs, {:.1f}% of all, in {:.2f} passes",
              corpora[index]->options.name, pairs,
              100 * static_cast<double>(pairs) / static_cast<double>(total), passes);
  }
}

}  // namespace onmt
