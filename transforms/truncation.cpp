#include "transforms/truncation.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/errors.h"

namespace onmt {

Truncation::Truncation(BothSides<std::size_t> max_tokens, const TransformWithout& transform)
    : max_tokens_(max_tokens) {
  for (const Side side : kSides) {
    if (max_tokens[side] == 0) continue;
    // A tokenizer may cut the affixes too, so their tokens are found by trying a sentence.
    const Tokens sentence{"a"};
    const Tokens whole = transform(side, sentence, {});
    const auto tokens_added_by = [&](std::span<const std::string_view> affixes) {
      return whole.size() - std::min(transform(side, sentence, affixes).size(), whole.size());
    };
    const std::size_t affix_tokens = tokens_added_by(std::array{kPrefix, kSuffix});
    if (max_tokens[side] <= affix_tokens) {
      throw UsageError(fmt::format(
          "{}_seq_length_trunc is {}, and the prefix and suffix alone take {} tokens; raise it",
          side_name(side), max_tokens[side], affix_tokens));
    }
    const auto suffix = std::span(whole).last(tokens_added_by(std::array{kSuffix}));
    suffixes_[side].assign(suffix.begin(), suffix.end());
  }
}

bool Truncation::apply(TokenPair& pair) const {
  bool was_cut = false;
  for (const Side side : kSides) {
    Tokens& tokens = pair[side];
    if (max_tokens_[side] == 0 || tokens.size() <= max_tokens_[side]) continue;
    tokens.resize(max_tokens_[side] - suffixes_[side].size());
    tokens.insert(tokens.end(), suffixes_[side].begin(), suffixes_[side].end());
    was_cut = true;
  }
  return was_cut;
}

}  // namespace onmt
