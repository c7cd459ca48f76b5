#include "transforms/subwords/bpe_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <queue>

#include "data/base/errors.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

std::string_view take_tokenizer_symbol(std::string_view& text) {
  const std::string_view start = text;
  // An escape's last character is left to the step below, which takes its combining marks too.
  for (auto left = text.starts_with(kEscapeMark) ? kEscapeDigits : 0; left > 0 && !text.empty();
       --left) {
    take_character(text);
  }
  if (!text.empty()) take_character_with_marks(text);
  return start.substr(0, start.size() - text.size());
}

template <class Ranks, class Key>
std::optional<double> find_rank(const Ranks& ranks, const Key& key) {
  const auto found = ranks.find(key);
  return found == ranks.end() ? std::nullopt : std::optional(static_cast<double>(found->second));
}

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

std::vector<std::string_view> unmerged_symbols(std::string_view word, bool follows_tokenizer) {
  std::vector<std::string_view> symbols;
  while (!word.empty()) {
    symbols.push_back(follows_tokenizer ? take_tokenizer_symbol(word) : take_character(word).bytes);
  }
  return symbols;
}

BpeModel::BpeModel(std::string text, std::string_view origin, Tokens restriction)
    : SubwordModel(std::move(text), std::move(restriction)),
      allowed_(this->restriction().begin(), this->restriction().end()) {
  std::string_view rest = bytes();
  for (std::size_t number = 1; !rest.empty(); ++number) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    line = trim_spaces(line.substr(0, line.find_last_not_of(" \t\r") + 1));
    if (merges_.empty() && (line == "#version: 0.2" || line == "#version: 0.1")) {
      attaches_word_end_ = line.ends_with('2');
    } else if (!line.empty() && !add_merge(line)) {
      throw DataError(
          fmt::format("{}:{}: found '{:.80}'; a merge file is UTF-8, and has two symbols on each "
                      "line, as subword-nmt writes it",
                      origin, number, repair_utf8(line)));
    }
  }
  if (merges_.empty()) throw DataError(fmt::format("{} has no merges", origin));
}

bool BpeModel::add_merge(std::string_view line) {
  std::vector<std::string_view> fields;
  for_each_token(line, [&](std::string_view field) { fields.push_back(field); });
  // fastBPE writes no header, and a count after each merge.
  const bool has_count = fields.size() == 3 && parse_number<std::uint64_t>(fields[2]);
  if ((fields.size() != 2 && !has_count) || !is_valid_utf8(line) || line.starts_with("#version:")) {
    return false;
  }
  attaches_word_end_ |= has_count;
  const auto& [left, right] = merges_.emplace_back(fields[0], fields[1]);
  ranks_.emplace(merges_.back(), merges_.size() - 1);
  ranks_by_result_.emplace(std::string(left).append(right), merges_.size() - 1);
  return true;
}

Tokens BpeModel::pieces() const {
  Tokens pieces;
  absl::flat_hash_set<std::string> seen;
  const auto add = [&](std::string symbol) {
    if (symbol.ends_with(kBpeWordEnd)) {
      symbol.resize(symbol.size() - kBpeWordEnd.size());
    } else {
      symbol += kBpeContinues;
    }
    if (!symbol.empty() && seen.insert(symbol).second) pieces.push_back(std::move(symbol));
  };
  for (const auto& [left, right] : merges_) {
    for (const std::string_view part : {left, right}) add(std::string(part));
    add(std::string(left).append(right));
  }
  return pieces;
}

std::vector<std::string_view> BpeModel::split(std::string_view word,
                                              const SplitOptions& options) const {
  const std::string ended = std::string(word).append(kBpeWordEnd);
  std::vector<std::string_view> symbols =
      unmerged_symbols({ended.data(), word.size()}, options.follows_tokenizer);
  if (!attaches_word_end_) symbols.emplace_back(ended.data() + word.size(), 0);
  symbols.back() = {symbols.back().data(), symbols.back().size() + kBpeWordEnd.size()};

  const auto rank = [&](std::string_view left, std::string_view right) {
    const std::string_view result(left.data(), left.size() + right.size());
    return options.follows_tokenizer ? find_rank(ranks_by_result_, result)
                                     : find_rank(ranks_, Merge(left, right));
  };
  std::vector<std::string_view> pieces;
  std::string_view rest = word;
  for (const std::string_view symbol :
       merge_symbols(std::move(symbols), rank, MergeStyle::subword_nmt, options.dropout)) {
    if (rest.empty()) break;
    rest.remove_prefix(pieces.emplace_back(rest.substr(0, symbol.size())).size());
  }
  return allowed_.empty() ? pieces : restrict(std::move(pieces), word, options);
}

std::vector<std::string_view> BpeModel::restrict(std::vector<std::string_view> pieces,
                                                 std::string_view word,
                                                 const SplitOptions& options) const {
  std::vector<std::string_view> kept;
  for (std::ranges::reverse(pieces); !pieces.empty();) {
    const std::string_view piece = pieces.back();
    pieces.pop_back();
    const bool is_last = pieces.empty();
    const auto merge = ranks_by_result_.find(std::string(piece).append(is_last ? kBpeWordEnd : ""));
    const std::size_t left_bytes =
        merge == ranks_by_result_.end() ? piece.size() : merges_[merge->second].first.size();
    if (allowed_.contains(options.spell(piece, piece.data() == word.data(), is_last)) ||
        left_bytes >= piece.size()) {
      kept.push_back(piece);
    } else {
      pieces.insert(pieces.end(), {piece.substr(left_bytes), piece.substr(0, left_bytes)});
    }
  }
  return kept;
}

}  // namespace onmt
