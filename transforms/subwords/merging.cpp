#include "transforms/subwords/merging.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace onmt {
namespace {

struct Candidate {
  double rank;
  std::size_t left;   // The left symbol's index, which breaks ties.
  std::size_t bytes;  // Both symbols' length. If it has changed, the candidate is out of date.

  auto operator<=>(const Candidate&) const = default;
};

// The symbols of a word, as a linked list.
// A merged symbol keeps its left part's index, and the right part becomes empty.
class Chain {
 public:
  explicit Chain(std::vector<std::string_view> symbols)
      : symbols_(std::move(symbols)), next_(symbols_.size()), previous_(symbols_.size()) {
    std::iota(next_.begin(), next_.end(), std::size_t{1});
    std::iota(previous_.begin(), previous_.end(), SIZE_MAX);
  }

  [[nodiscard]] std::size_t size() const { return symbols_.size(); }
  [[nodiscard]] std::size_t before(std::size_t index) const { return previous_[index]; }

  [[nodiscard]] std::optional<Candidate> candidate(std::size_t left, const MergeRank& rank) const {
    if (!has_pair(left)) return std::nullopt;
    const auto found = rank(symbols_[left], symbols_[next_[left]]);
    return found ? std::optional(Candidate{*found, left, pair_bytes(left)}) : std::nullopt;
  }

  [[nodiscard]] bool holds(const Candidate& candidate) const {
    return has_pair(candidate.left) && pair_bytes(candidate.left) == candidate.bytes;
  }

  void merge(std::size_t left) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its neighbour follows in memory.
    symbols_[left] = {symbols_[left].data(), pair_bytes(left)};
    symbols_[next_[left]] = {};
    next_[left] = next_[next_[left]];
    if (next_[left] < size()) previous_[next_[left]] = left;
  }

  std::vector<std::string_view> take_symbols() {
    std::erase(symbols_, "");
    return std::move(symbols_);
  }

 private:
  [[nodiscard]] bool has_pair(std::size_t left) const {
    return left < size() && !symbols_[left].empty() && next_[left] < size();
  }
  [[nodiscard]] std::size_t pair_bytes(std::size_t left) const {
    return symbols_[left].size() + symbols_[next_[left]].size();
  }

  std::vector<std::string_view> symbols_;
  std::vector<std::size_t> next_;
  std::vector<std::size_t> previous_;
};

}  // namespace

std::vector<std::string_view> merge_symbols(std::vector<std::string_view> symbols,
                                            const MergeRank& rank, MergeStyle style,
                                            Dropout dropout) {
  Chain chain(std::move(symbols));
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  std::vector<std::size_t> to_offer(chain.size());
  std::iota(to_offer.begin(), to_offer.end(), std::size_t{0});
  const bool has_rounds = style == MergeStyle::subword_nmt;
  double round_rank = 0;
  for (bool has_merged = true; has_merged;) {
    std::ranges::sort(to_offer);
    to_offer.erase(std::ranges::unique(to_offer).begin(), to_offer.end());
    for (const std::size_t left : to_offer) {
      if (const auto candidate = chain.candidate(left, rank)) queue.push(*candidate);
    }
    to_offer.clear();
    has_merged = false;
    while (!queue.empty() && (!has_merged || (has_rounds && queue.top().rank == round_rank))) {
      const Candidate best = queue.top();
      queue.pop();
      if (!chain.holds(best)) continue;
      if (dropout.random != nullptr && dropout.random->uniform() < dropout.probability) {
        if (has_rounds) to_offer.push_back(best.left);
        continue;
      }
      has_merged = true;
      round_rank = best.rank;
      chain.merge(best.left);
      to_offer.insert(to_offer.end(), {chain.before(best.left), best.left});
    }
  }
  return chain.take_symbols();
}

}  // namespace onmt
