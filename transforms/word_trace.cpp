#include "transforms/word_trace.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace onmt {
namespace {

constexpr std::int32_t kAdded = -1;

using Sizes = std::vector<std::size_t>;
using Indices = std::vector<std::int32_t>;

// So many tokens stay in their order, between others that are added.
Indices in_order(std::size_t added_before, std::size_t kept, std::size_t added_after) {
  Indices origins(added_before + kept + added_after, kAdded);
  std::ranges::generate(std::span(origins).subspan(added_before, kept),
                        [next = 0]() mutable { return next++; });
  return origins;
}

// Of equal neighbours, the first is taken to have stayed.
std::optional<Indices> as_subsequence(const Tokens& before, const Tokens& after) {
  Indices origins;
  auto next = before.begin();
  for (const std::string& token : after) {
    next = std::find(next, before.end(), token);
    if (next == before.end()) return std::nullopt;
    origins.push_back(static_cast<std::int32_t>(next++ - before.begin()));
  }
  return origins;
}

// Both lists measure the same text. A piece comes from the whole that has most of it, and one of no
// size goes with what follows it.
std::optional<Indices> by_sizes(const Sizes& wholes, const Sizes& pieces) {
  if (wholes.empty() ||
      std::reduce(wholes.begin(), wholes.end()) != std::reduce(pieces.begin(), pieces.end()))
    return std::nullopt;
  Indices origins;
  std::size_t whole = 0;
  std::size_t used = 0;
  for (const std::size_t size : pieces) {
    while (whole + 1 < wholes.size() && used >= wholes[whole]) used -= wholes[whole++];
    std::size_t best = whole;
    std::size_t most = std::min(size, wholes[whole] - used);
    for (std::size_t next = whole + 1, left = size - most; left > 0; ++next) {
      const std::size_t taken = std::min(left, wholes[next]);
      if (taken > most) best = next;
      most = std::max(most, taken);
      left -= taken;
    }
    origins.push_back(static_cast<std::int32_t>(best));
    used += size;
  }
  return origins;
}

// A token's bytes without the signs for spaces, joints and case, which depend on its neighbours and
// on where a sampling tokenizer has cut.
std::size_t bare_size(std::string_view token) {
  constexpr std::array<std::string_view, 5> kSigns{" ", "▁", "Ġ", "￭", "@@"};
  if (token.find("｟mrk_") != std::string_view::npos) return 0;
  std::size_t size = token.size();
  for (const std::string_view sign : kSigns) {
    for (std::size_t at = 0; (at = token.find(sign, at)) != std::string::npos; at += sign.size())
      size -= sign.size();
  }
  return size;
}

Sizes bare_sizes(std::span<const std::string> tokens) {
  Sizes sizes(tokens.size());
  std::ranges::transform(tokens, sizes.begin(), bare_size);
  return sizes;
}

// Any tokenizer or rewriter shows how much text a word becomes, when it is given that word alone.
std::optional<Indices> by_trying_each_word(Transform& stage, Side side, const Tokens& before,
                                           const Tokens& after) {
  const std::size_t opening = stage.opening(side).size();
  const std::size_t closing = stage.closing(side).size();
  const auto inner_sizes = [&](const Tokens& tokens) {
    if (tokens.size() < opening + closing) return Sizes();
    return bare_sizes(std::span(tokens).subspan(opening, tokens.size() - opening - closing));
  };
  Sizes wholes;
  for (const std::string& word : before) {
    Tokens alone{word};
    stage.apply(side, alone);
    const Sizes sizes = inner_sizes(alone);
    wholes.push_back(std::reduce(sizes.begin(), sizes.end()));
  }
  std::optional<Indices> origins = by_sizes(wholes, inner_sizes(after));
  if (!origins || after.size() < opening + closing) return std::nullopt;
  origins->insert(origins->begin(), opening, kAdded);
  origins->insert(origins->end(), closing, kAdded);
  return origins;
}

// Consecutive tokens that come from one word.
struct WordRun {
  std::int64_t word = 0;
  std::int32_t begin = 0;
  std::int32_t end = 0;
};

// In the order of the words, which no transform changes.
std::vector<WordRun> runs_of_words(std::span<const std::int32_t> words) {
  std::vector<WordRun> runs;
  for (std::int32_t token = 0; const std::int32_t word : words) {
    if (!runs.empty() && runs.back().word == word && runs.back().end == token) {
      ++runs.back().end;
    } else if (word != kAdded) {
      runs.push_back({.word = word, .begin = token, .end = token + 1});
    }
    ++token;
  }
  return runs;
}

// Before a published tokenizer, a whole line may be one token.
Tokens as_words(const Tokens& tokens) {
  return split_tokens(join_tokens(tokens));
}

}  // namespace

void WordTrace::start(const TokenPair& words) {
  is_lost_ = false;
  for (const Side side : kSides) {
    tokens_[side] = as_words(words[side]);
    words_[side] = in_order(0, tokens_[side].size(), 0);
  }
}

void WordTrace::follow(const TransformDescriptor& kind, Transform& stage, const TokenPair& tokens) {
  if (kind.role == TransformRole::filter) return;
  for (const Side side : kSides) {
    if (is_lost_ || tokens[side] == tokens_[side]) continue;
    Tokens after = kind.role == TransformRole::tokenizer ? tokens[side] : as_words(tokens[side]);
    std::optional<Origins> origins = find_origins(kind, stage, side, after);
    is_lost_ = !origins;
    if (!origins) return;
    for (std::int32_t& origin : *origins) {
      if (origin != kAdded) origin = words_[side][static_cast<std::size_t>(origin)];
    }
    words_[side] = std::move(*origins);
    tokens_[side] = std::move(after);
  }
}

std::optional<WordTrace::Origins> WordTrace::find_origins(const TransformDescriptor& kind,
                                                          Transform& stage, Side side,
                                                          const Tokens& after) const {
  const Tokens& before = tokens_[side];
  if (kind.role == TransformRole::tokenizer) return by_trying_each_word(stage, side, before, after);
  if (kind.role == TransformRole::rewriter) {
    // Rules for punctuation look beyond a word, but most of them only move spaces.
    const auto origins = by_trying_each_word(stage, side, before, after);
    return origins ? origins : by_sizes(bare_sizes(before), bare_sizes(after));
  }
  if (after.size() == before.size()) return in_order(0, before.size(), 0);
  if (kind.add_marks != nullptr) return origins_among_marks(before, after);
  if (kind.role == TransformRole::noise) return as_subsequence(before, after);
  if (after.size() < before.size()) return std::nullopt;
  const std::size_t added = after.size() - before.size();
  return kind.role == TransformRole::prefix ? in_order(added, before.size(), 0)
                                            : in_order(0, before.size(), added);
}

// Marks have no size, and neither has the translation of a term.
std::vector<std::size_t> WordTrace::unmarked_sizes(const Tokens& tokens) const {
  Sizes sizes;
  bool is_translation = false;
  for (const std::string& token : tokens) {
    sizes.push_back(is_translation || marks_.is_mark(token) ? 0 : token.size());
    if (!term_marks_.empty() && token == term_marks_[is_translation ? 2 : 1])
      is_translation = !is_translation;
  }
  return sizes;
}

std::optional<WordTrace::Origins> WordTrace::origins_among_marks(const Tokens& before,
                                                                 const Tokens& after) const {
  const Sizes sizes = unmarked_sizes(after);
  std::optional<Origins> origins = by_sizes(unmarked_sizes(before), sizes);
  for (std::size_t token = 0; origins && token < sizes.size(); ++token) {
    if (sizes[token] == 0) (*origins)[token] = kAdded;
  }
  return origins;
}

std::optional<std::vector<TokenLink>> WordTrace::link(std::span<const WordLink> words,
                                                      BothSides<std::size_t> kept) const {
  if (is_lost_) return std::nullopt;
  BothSides<std::vector<WordRun>> runs;
  for (const Side side : kSides)
    runs[side] =
        runs_of_words(std::span(words_[side]).first(std::min(kept[side], words_[side].size())));
  const auto runs_of = [&](Side side, std::int64_t word) {
    return std::ranges::equal_range(runs[side], word, {}, &WordRun::word);
  };
  std::vector<TokenLink> links;
  for (const WordLink& word : words) {
    for (const WordRun& source : runs_of(Side::source, word.source)) {
      for (const WordRun& target : runs_of(Side::target, word.target))
        links.push_back({source.begin, source.end, target.begin, target.end});
    }
  }
  return links;
}

}  // namespace onmt
