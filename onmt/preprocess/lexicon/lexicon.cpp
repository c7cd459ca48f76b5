#include "onmt/preprocess/lexicon/lexicon.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "onmt/preprocess/corpus.h"

namespace onmt {
namespace {

constexpr int kLexiconRounds = 5;
constexpr std::size_t kSourcesPerTarget = 256;
// What an entry that was pruned counts as, so that it can come back.
constexpr float kPrunedProbability = 1e-7F;
// The share of target tokens that translate nothing.
constexpr float kUnalignedShare = 0.08F;
// Added to a source token's total. A rare one would otherwise claim all tokens around it.
constexpr double kAddedCount = 3;

bool suits_lexicon(const EncodedPair& pair) {
  return !pair.source.empty() &&
         std::max(pair.source.size(), pair.target.size()) <= kLongestLexiconSide;
}

// The chances that one target token of a pair comes from each source token.
class SourceShares {
 public:
  // `probability` gives that of the target token for a source token, and `frequency` its own.
  template <class Probability>
  std::span<const float> of(const EncodedPair& pair, std::size_t position, float frequency,
                            const Probability& probability) {
    constexpr float kTension = 4;
    const std::span shares = std::span(shares_).first(pair.source.size());
    const float step = 1 / static_cast<float>(shares.size());
    const float place =
        (static_cast<float>(position) + 0.5F) / static_cast<float>(pair.target.size());
    float priors = 0;
    float total = 0;
    for (std::size_t at = 0; at < shares.size(); ++at) {
      const float distance = std::abs(((static_cast<float>(at) + 0.5F) * step) - place);
      const float prior = 1 / (1 + (kTension * distance));
      priors += prior;
      total += shares[at] = prior * probability(pair.source[at]);
    }
    total += priors * frequency * (kUnalignedShare / (1 - kUnalignedShare));
    const float inverse = total > 0 ? 1 / total : 0;
    for (float& share : shares) share *= inverse;
    return shares;
  }

 private:
  std::array<float, kLongestLexiconSide> shares_{};
};

struct Occurrence {
  std::uint32_t pair;
  std::uint32_t position;
};

// Expectation for one target token at a time. Its probabilities and counts are then plain arrays
// over the source vocabulary, which stay in the cache, and threads share nothing that changes.
class ColumnCounter {
 public:
  explicit ColumnCounter(std::size_t sources)
      : probabilities_(sources, kPrunedProbability), counts_(sources) {}

  // Replaces the column's probabilities by the largest expected counts. An empty one is uniform.
  void recount(std::vector<Lexicon::Entry>& column, const EncodedPairs& pairs,
               std::span<const Occurrence> occurrences, float frequency) {
    const bool is_first = column.empty();
    for (const auto& [source, probability] : column) at(probabilities_, source) = probability;
    for (const auto& [index, position] : occurrences) {
      const EncodedPair pair = pairs[index];
      const auto shares = shares_.of(pair, position, is_first ? 0 : frequency,
                                     [&](TokenId source) { return at(probabilities_, source); });
      for (std::size_t place = 0; place < shares.size(); ++place) {
        float& count = at(counts_, pair.source[place]);
        if (count == 0 && shares[place] > 0) counted_.push_back({.source = pair.source[place]});
        count += shares[place];
      }
    }
    for (const Lexicon::Entry& entry : column)
      at(probabilities_, entry.source) = kPrunedProbability;
    for (auto& [source, count] : counted_) count = std::exchange(at(counts_, source), 0);
    const auto kept = counted_.begin() +
                      static_cast<std::ptrdiff_t>(std::min(counted_.size(), kSourcesPerTarget));
    std::ranges::nth_element(counted_, kept, std::greater(), &Lexicon::Entry::probability);
    column.assign(counted_.begin(), kept);
    counted_.clear();
  }

 private:
  static float& at(std::vector<float>& values, TokenId source) {
    return values[static_cast<std::size_t>(source)];
  }

  std::vector<float> probabilities_;
  std::vector<float> counts_;
  std::vector<Lexicon::Entry> counted_;
  SourceShares shares_;
};

std::vector<std::vector<Occurrence>> find_occurrences(const EncodedPairs& pairs,
                                                      std::size_t targets) {
  const auto visit_all = [&](const auto& visit) {
    for (std::uint32_t index = 0; index < pairs.size(); ++index) {
      const EncodedPair pair = pairs[index];
      if (!suits_lexicon(pair)) continue;
      for (std::uint32_t position = 0; position < pair.target.size(); ++position)
        visit(static_cast<std::size_t>(pair.target[position]), Occurrence{index, position});
    }
  };
  std::vector<std::size_t> counts(targets);
  visit_all([&](std::size_t target, Occurrence /*where*/) { ++counts[target]; });
  std::vector<std::vector<Occurrence>> all(targets);
  for (std::size_t target = 0; target < targets; ++target) all[target].reserve(counts[target]);
  visit_all([&](std::size_t target, Occurrence where) { all[target].push_back(where); });
  return all;
}

std::uint64_t key_of_tokens(TokenId source, TokenId target) {
  return (static_cast<std::uint64_t>(source) << 32U) | static_cast<std::uint64_t>(target);
}

}  // namespace

EncodedPairs sample_training_pairs(const PreparedData& data, std::uint64_t bytes) {
  double all_pairs = 0;
  for (const Corpus& corpus : data.corpora)
    all_pairs += corpus.options.is_trained_on() ? static_cast<double>(corpus.stored.pairs()) : 0;
  EncodedPairs sample;
  for (const Corpus& corpus : data.corpora) {
    if (!corpus.options.is_trained_on()) continue;
    const double share = static_cast<double>(corpus.stored.pairs()) / all_pairs;
    PairEncoder encoder(corpus.options.pipeline, data.tokenization.vocabularies);
    for (const std::size_t block : corpus.stored.sample_blocks(
             UINT64_MAX, static_cast<std::uint64_t>(share * static_cast<double>(bytes)) + 1)) {
      encoder.encode(corpus.stored.read_block(block).pairs, std::nullopt,
                     [&](const EncodedPair& pair, std::string_view drop_reason) {
                       if (drop_reason.empty()) sample.add(pair);
                     });
    }
  }
  return sample;
}

Lexicon::Lexicon(const EncodedPairs& pairs, const Vocabularies& vocabularies, std::size_t threads)
    : columns_(vocabularies.target.tokens().size()) {
  const std::size_t sources = vocabularies.source.tokens().size();
  const auto occurrences = find_occurrences(pairs, columns_.size());
  std::size_t tokens = 0;
  for (const auto& own : occurrences) tokens += own.size();
  for (const auto& own : occurrences)
    frequencies_.push_back(static_cast<float>(own.size()) / static_cast<float>(tokens + 1));
  std::vector<ColumnCounter> counters(threads, ColumnCounter(sources));
  for (int round = 0; round < kLexiconRounds; ++round) {
    for_each_in_parallel(columns_.size(), threads, [&](std::size_t worker, std::size_t target) {
      counters[worker].recount(columns_[target], pairs, occurrences[target], frequencies_[target]);
    });
    std::vector<double> totals(sources, kAddedCount);
    for (const auto& column : columns_) {
      for (const auto& [source, count] : column) totals[static_cast<std::size_t>(source)] += count;
    }
    for (auto& column : columns_) {
      for (auto& [source, value] : column) {
        value = std::max(static_cast<float>(value / totals[static_cast<std::size_t>(source)]),
                         kPrunedProbability);
      }
    }
  }
}

TokenAligner::TokenAligner(const Lexicon& lexicon) : frequencies_(lexicon.frequencies()) {
  constexpr float kLeastKept = 0.003F;
  for (TokenId target = 0; std::cmp_less(target, frequencies_.size()); ++target) {
    for (const auto& [source, probability] : lexicon.sources_of(target)) {
      if (probability >= kLeastKept) probabilities_[key_of_tokens(source, target)] = probability;
    }
  }
}

std::vector<std::int32_t> TokenAligner::link_numbers(const EncodedPair& pair) const {
  std::vector<std::int32_t> numbers;
  if (!suits_lexicon(pair)) return numbers;
  SourceShares room;
  for (std::int32_t position = 0; const TokenId target : pair.target) {
    const auto shares =
        room.of(pair, static_cast<std::size_t>(position),
                frequencies_[static_cast<std::size_t>(target)], [&](TokenId source) {
                  const auto found = probabilities_.find(key_of_tokens(source, target));
                  return found == probabilities_.end() ? 0 : found->second;
                });
    const auto best = std::ranges::max_element(shares);
    const auto place = static_cast<std::int32_t>(best - shares.begin());
    if (*best > 0.5F) TokenLink{place, place + 1, position, position + 1}.append_to(numbers);
    ++position;
  }
  return numbers;
}

}  // namespace onmt
