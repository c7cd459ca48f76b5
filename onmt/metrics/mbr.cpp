#include "onmt/metrics/mbr.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "onmt/metrics/translation_counts.h"

namespace onmt {
namespace {

// Samples often repeat, and each distinct one is compared only once.
struct DistinctText {
  CharacterNgrams ngrams;
  double copies = 0;
  double chrf_sum = 0;
};

}  // namespace

std::vector<double> mean_chrf_against_others(std::span<const std::string> texts) {
  std::vector<DistinctText> distinct;
  std::vector<std::size_t> places;
  for (const std::string& text : texts) {
    CharacterNgrams ngrams(text);
    const auto known = std::ranges::find(distinct, ngrams, &DistinctText::ngrams);
    places.push_back(static_cast<std::size_t>(known - distinct.begin()));
    if (known == distinct.end()) distinct.push_back({.ngrams = std::move(ngrams)});
    ++distinct[places.back()].copies;
  }
  for (std::size_t place = 0; place < distinct.size(); ++place) {
    DistinctText& own = distinct[place];
    if (own.copies > 1) own.chrf_sum += (own.copies - 1) * chrf_of(own.ngrams.match(own.ngrams));
    for (DistinctText& other : std::span(distinct).subspan(place + 1)) {
      // The matches are the same in both directions, though the scores are not.
      CharacterCounts counts = own.ngrams.match(other.ngrams);
      own.chrf_sum += other.copies * chrf_of(counts);
      for (NgramCounts& order : counts) std::swap(order.hypothesis, order.reference);
      other.chrf_sum += own.copies * chrf_of(counts);
    }
  }
  std::vector<double> means;
  means.reserve(texts.size());
  for (const std::size_t place : places)
    means.push_back(distinct[place].chrf_sum / static_cast<double>(texts.size() - 1));
  return means;
}

std::vector<std::size_t> rank_by_mean_chrf(std::span<const std::string> texts) {
  const std::vector<double> means = mean_chrf_against_others(texts);
  std::vector<std::size_t> ranked(texts.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater(), [&](std::size_t text) { return means[text]; });
  return ranked;
}

}  // namespace onmt
