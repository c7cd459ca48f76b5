#include "transforms/subwords/bpe_model.h"

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace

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
