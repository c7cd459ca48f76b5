#include "onmt/metrics/edit_rate.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "data/base/text.h"

namespace onmt {
namespace {

// Equal words have equal numbers.
using WordNumbers = std::vector<std::size_t>;

// These limits decide the score, so they are sacreBLEU's.
constexpr std::size_t kLongestShiftedRun = 10;
constexpr std::size_t kFarthestShift = 50;
constexpr std::size_t kMostShiftsTried = 1000;
constexpr double kBandRadius = 25;

// Which words a cheapest way of editing leaves as they are, and where it puts the reference's.
struct WordAlignment {
  std::vector<bool> keeps_hypothesis;
  std::vector<bool> keeps_reference;
  // How many words of the hypothesis are used up once the first n of the reference are, for each n.
  std::vector<std::size_t> places;
};

// Levenshtein's table for one reference and hypotheses of one length. A row is a start of the
// hypothesis and a column one of the reference, and only a band around the diagonal exists.
class BandedDistance {
 public:
  // Neither side is empty. The reference outlives this object.
  BandedDistance(std::size_t hypothesis_words, const WordNumbers& reference)
      : reference_(reference) {
    const std::size_t columns = reference.size() + 1;
    const double slope =
        static_cast<double>(reference.size()) / static_cast<double>(hypothesis_words);
    // A steep band is wider, or its rows would not touch.
    const auto radius = static_cast<std::size_t>(
        slope / 2 > kBandRadius ? std::ceil((slope / 2) + kBandRadius) : kBandRadius);
    rows_.push_back({.end = columns});
    std::size_t cells = columns;
    for (std::size_t row = 1; row <= hypothesis_words; ++row) {
      const auto middle = static_cast<std::size_t>(static_cast<double>(row) * slope);
      const std::size_t begin = middle - std::min(middle, radius);
      const std::size_t end =
          row == hypothesis_words ? columns : std::min(columns, middle + radius);
      rows_.push_back({.begin = begin, .end = end, .first_cell = cells});
      cells += end - begin;
    }
    costs_.resize(cells);
    for (std::size_t column = 0; column < columns; ++column)
      costs_[column] = static_cast<int>(column);
  }

  // Returns the distance.
  int fill(const WordNumbers& hypothesis) {
    for (std::size_t row = 1; row < rows_.size(); ++row) {
      const Row& own = rows_[row];
      int cost = kUnreached;
      for (std::size_t column = own.begin; column < own.end; ++column) {
        cost = std::min({by_pairing(hypothesis, row, column), at(row - 1, column) + 1, cost + 1});
        costs_[own.first_cell + column - own.begin] = cost;
      }
    }
    return costs_.back();
  }

  // The hypothesis is the one last filled in. Walking back from the end, it prefers to pair two
  // words, and then to drop one of the hypothesis.
  [[nodiscard]] WordAlignment align(const WordNumbers& hypothesis) const {
    WordAlignment alignment{.keeps_hypothesis = std::vector<bool>(hypothesis.size()),
                            .keeps_reference = std::vector<bool>(reference_.size()),
                            .places = std::vector<std::size_t>(reference_.size() + 1)};
    for (std::size_t row = hypothesis.size(), column = reference_.size(); row > 0 && column > 0;) {
      const int cost = at(row, column);
      if (cost == by_pairing(hypothesis, row, column)) {
        alignment.places[column--] = row--;
        const bool is_same = hypothesis[row] == reference_[column];
        alignment.keeps_hypothesis[row] = is_same;
        alignment.keeps_reference[column] = is_same;
      } else if (cost == at(row - 1, column) + 1) {
        --row;
      } else {
        alignment.places[column--] = row;
      }
    }
    return alignment;
  }

 private:
  static constexpr int kUnreached = 1 << 30;

  struct Row {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t first_cell = 0;
  };

  [[nodiscard]] int at(std::size_t row, std::size_t column) const {
    const Row& own = rows_[row];
    if (column < own.begin || column >= own.end) return kUnreached;
    return costs_[own.first_cell + column - own.begin];
  }

  [[nodiscard]] int by_pairing(const WordNumbers& hypothesis, std::size_t row,
                               std::size_t column) const {
    if (column == 0) return kUnreached;
    return at(row - 1, column - 1) + (hypothesis[row - 1] == reference_[column - 1] ? 0 : 1);
  }

  const WordNumbers& reference_;
  std::vector<Row> rows_;
  std::vector<int> costs_;
};

// Moves `length` words from `start` to before the word at `place`.
struct WordShift {
  std::size_t start = 0;
  std::size_t length = 0;
  std::size_t place = 0;

  [[nodiscard]] WordNumbers applied_to(WordNumbers words) const {
    const auto word = [&](std::size_t index) {
      return words.begin() + static_cast<std::ptrdiff_t>(std::min(index, words.size()));
    };
    const std::size_t end = start + length;
    if (place < start) {
      std::rotate(word(place), word(start), word(end));
    } else {
      // In sacreBLEU, a place within the run or at its end is where the run then starts.
      std::rotate(word(start), word(end), word(place > end ? place : place + length));
    }
    return words;
  }
};

// The hypothesis from `start` may equal the reference from `match` for some words. Each such run
// with an error on both sides may move to where the reference has any of its words.
void list_shifts_of_runs(const WordNumbers& hypothesis, const WordNumbers& reference,
                         const WordAlignment& alignment, std::size_t start, std::size_t match,
                         std::vector<WordShift>& shifts) {
  const std::size_t longest =
      std::min({kLongestShiftedRun, hypothesis.size() - start, reference.size() - match});
  const std::vector<std::size_t>& places = alignment.places;
  bool is_kept = true;
  bool is_matched = true;
  for (std::size_t length = 1; length <= longest; ++length) {
    if (hypothesis[start + length - 1] != reference[match + length - 1]) return;
    is_kept = is_kept && alignment.keeps_hypothesis[start + length - 1];
    is_matched = is_matched && alignment.keeps_reference[match + length - 1];
    const bool is_there = places[match + 1] > start && places[match + 1] <= start + length;
    if (is_kept || is_matched || is_there) continue;
    for (std::size_t column = match; column <= match + length; ++column) {
      if (column == match || places[column] != places[column - 1])
        shifts.push_back({.start = start, .length = length, .place = places[column]});
    }
  }
}

// Stops soon after it has kMostShiftsTried.
std::vector<WordShift> list_shifts(const WordNumbers& hypothesis, const WordNumbers& reference,
                                   const WordAlignment& alignment) {
  std::vector<WordShift> shifts;
  for (std::size_t start = 0; start < hypothesis.size() && shifts.size() < kMostShiftsTried;
       ++start) {
    const std::size_t end = std::min(reference.size(), start + kFarthestShift + 1);
    for (std::size_t match = start - std::min(start, kFarthestShift); match < end; ++match) {
      if (hypothesis[start] == reference[match])
        list_shifts_of_runs(hypothesis, reference, alignment, start, match, shifts);
    }
  }
  return shifts;
}

// Makes the shift that lowers the distance most, until none does or too many would have been tried.
std::int64_t shifts_and_distance(WordNumbers hypothesis, const WordNumbers& reference) {
  BandedDistance table(hypothesis.size(), reference);
  std::size_t tried = 0;
  for (std::int64_t made = 0;; ++made) {
    const int distance = table.fill(hypothesis);
    const std::vector<WordShift> shifts =
        list_shifts(hypothesis, reference, table.align(hypothesis));
    tried += shifts.size();
    if (shifts.empty() || tried >= kMostShiftsTried) return made + distance;

    // Of equally good shifts, the longest wins, and then the earliest.
    std::vector<std::tuple<int, std::size_t, std::size_t, std::size_t>> ranks;
    ranks.reserve(shifts.size());
    for (const WordShift& shift : shifts) {
      ranks.emplace_back(table.fill(shift.applied_to(hypothesis)),
                         kLongestShiftedRun - shift.length, shift.start, shift.place);
    }
    const auto best = std::ranges::min_element(ranks);
    if (std::get<0>(*best) >= distance) return made + distance;
    hypothesis = shifts[static_cast<std::size_t>(best - ranks.begin())].applied_to(hypothesis);
  }
}

}  // namespace

std::int64_t count_edits(std::string_view hypothesis, std::string_view reference) {
  absl::flat_hash_map<std::string_view, std::size_t> known;
  const auto numbered = [&](std::string_view text) {
    WordNumbers numbers;
    for_each_token(text, [&](std::string_view word) {
      numbers.push_back(known.try_emplace(word, known.size()).first->second);
    });
    return numbers;
  };
  const WordNumbers from = numbered(hypothesis);
  const WordNumbers to = numbered(reference);
  if (from.empty() || to.empty()) return std::ssize(from) + std::ssize(to);
  return shifts_and_distance(from, to);
}

}  // namespace onmt
