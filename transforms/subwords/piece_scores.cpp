#include "transforms/subwords/piece_scores.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "data/base/unicode.h"
#include "transforms/subwords/merging.h"

namespace onmt {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

double log_of_sum(double log_a, double log_b) {
  const auto [low, high] = std::minmax(log_a, log_b);
  return low == kImpossible ? high : high + std::log1p(std::exp(low - high));
}

std::vector<std::string_view> characters_of(std::string_view text) {
  std::vector<std::string_view> characters;
  while (!text.empty()) characters.push_back(take_character(text).bytes);
  return characters;
}

}  // namespace

void PieceScores::add(const std::string& piece, float score, bool is_usable) {
  for (std::string_view rest = piece; !rest.empty();) {
    take_character(rest);
    entries_.try_emplace(piece.substr(0, piece.size() - rest.size()));
  }
  entries_[piece] = {.score = score, .is_usable = is_usable};
}

bool PieceScores::is_usable(std::string_view piece) const {
  const auto found = entries_.find(piece);
  return found != entries_.end() && found->second.is_usable;
}

template <class Visit>
void PieceScores::for_each_start(std::string_view text, const Visit& visit) const {
  for (std::string_view rest = text; !rest.empty();) {
    take_character(rest);
    const std::size_t length = text.size() - rest.size();
    const auto found = entries_.find(text.substr(0, length));
    if (found == entries_.end()) return;
    if (found->second.is_usable) visit(length, found->second.score.value_or(0));
  }
}

void PieceScores::sample_lattice(std::string_view text, double alpha, Random& random,
                                 Tokens& pieces) const {
  // The log of the total weight of all ways from each byte to the end.
  std::vector<double> onward(text.size() + 1, kImpossible);
  onward.back() = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    for_each_start(text.substr(at), [&](std::size_t length, double score) {
      onward[at] = log_of_sum(onward[at], (alpha * score) + onward[at + length]);
    });
  }
  for (std::size_t at = 0; at < text.size(); at += pieces.back().size()) {
    double draw = random.uniform();
    std::size_t chosen = text.size() - at;
    for_each_start(text.substr(at), [&](std::size_t length, double score) {
      if (draw < 0 || onward[at + length] == kImpossible) return;
      chosen = length;
      draw -= std::exp((alpha * score) + onward[at + length] - onward[at]);
    });
    pieces.emplace_back(text.substr(at, chosen));
  }
}

double PieceScores::lead_of_best(std::string_view text) const {
  std::vector<std::array<double, 2>> two_best(text.size() + 1, {kImpossible, kImpossible});
  two_best.back()[0] = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    for_each_start(text.substr(at), [&](std::size_t length, double score) {
      auto& [best, second] = two_best[at];
      for (const double onward : two_best[at + length]) {
        second = std::max(second, score + onward);
        if (second > best) std::swap(best, second);
      }
    });
  }
  return two_best[0][0] - two_best[0][1];
}

void PieceScores::sample_merges(std::string_view text, double alpha, Random& random,
                                Tokens& pieces) const {
  // As in the library, a piece that is not usable goes back to the last pair that could make it.
  absl::flat_hash_map<std::string_view, std::size_t> left_bytes;
  const MergeRank rank = [&](std::string_view left,
                             std::string_view right) -> std::optional<double> {
    const std::string_view merged(left.data(), left.size() + right.size());
    const auto found = entries_.find(merged);
    const auto [score, is_usable] = found == entries_.end() ? Entry{} : found->second;
    if (!score) return std::nullopt;
    if (!is_usable) left_bytes[merged] = left.size();
    return -*score;
  };
  auto pending = merge_symbols(characters_of(text), rank, MergeStyle::sentencepiece,
                               {.probability = alpha, .random = &random});
  for (std::ranges::reverse(pending); !pending.empty();) {
    const std::string_view piece = pending.back();
    pending.pop_back();
    if (const auto cut = left_bytes.find(piece); cut != left_bytes.end()) {
      pending.insert(pending.end(), {piece.substr(cut->second), piece.substr(0, cut->second)});
    } else {
      pieces.emplace_back(piece);
    }
  }
}

}  // namespace onmt
