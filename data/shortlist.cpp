#include "data/shortlist.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace onmt {
namespace {

static_assert(std::endian::native == std::endian::little, "ids are stored as they lie in memory");

void sort_without_repeats(std::vector<TokenId>& tokens) {
  std::ranges::sort(tokens);
  tokens.erase(std::ranges::unique(tokens).begin(), tokens.end());
}

}  // namespace

Shortlist::Shortlist(std::vector<TokenId> common,
                     const std::vector<std::vector<TokenId>>& candidates)
    : common_(std::move(common)) {
  sort_without_repeats(common_);
  for (std::vector<TokenId> own : candidates) {
    sort_without_repeats(own);
    remove_common(own);
    candidates_.insert(candidates_.end(), own.begin(), own.end());
    starts_.push_back(candidates_.size());
  }
}

void Shortlist::remove_common(std::vector<TokenId>& tokens) const {
  std::erase_if(tokens, [&](TokenId token) { return std::ranges::binary_search(common_, token); });
}

std::string Shortlist::bytes() const {
  std::vector<TokenId> numbers;
  const auto append = [&](std::span<const TokenId> list) {
    numbers.push_back(static_cast<TokenId>(list.size()));
    numbers.insert(numbers.end(), list.begin(), list.end());
  };
  append(common_);
  for (TokenId source = 0; std::cmp_less(source + 1, starts_.size()); ++source)
    append(candidates_of(source));
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(TokenId)};
}

std::optional<Shortlist> Shortlist::from_bytes(std::string_view bytes,
                                               const Vocabularies& vocabularies) {
  if (bytes.empty() || bytes.size() % sizeof(TokenId) != 0) return std::nullopt;
  std::vector<TokenId> numbers(bytes.size() / sizeof(TokenId));
  std::memcpy(numbers.data(), bytes.data(), bytes.size());
  const auto is_token = [&](TokenId id) { return id >= 0 && id < vocabularies.target.size(); };
  const std::size_t wanted = vocabularies.source.tokens().size() + 1;
  std::vector<std::vector<TokenId>> lists;
  for (std::span<const TokenId> rest = numbers; !rest.empty();) {
    const auto count = static_cast<std::size_t>(rest[0]);
    if (count >= rest.size() || lists.size() == wanted) return std::nullopt;
    const auto list = rest.subspan(1, count);
    if (!std::ranges::all_of(list, is_token)) return std::nullopt;
    lists.emplace_back(list.begin(), list.end());
    rest = rest.subspan(1 + count);
  }
  if (lists.size() != wanted ||
      std::ranges::count(lists[0], vocabularies.target.specials().end) == 0)
    return std::nullopt;
  std::vector<TokenId> common = std::move(lists[0]);
  lists.erase(lists.begin());
  return Shortlist(std::move(common), lists);
}

std::span<const TokenId> Shortlist::candidates_of(TokenId source) const {
  const auto index = static_cast<std::size_t>(source);
  return std::span(candidates_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
}

std::size_t Shortlist::most_candidates(std::span<const TokenId> source) const {
  std::size_t count = 0;
  for (const TokenId token : source) count += candidates_of(token).size();
  return count;
}

std::vector<TokenId> Shortlist::own_tokens(std::span<const TokenId> source,
                                           std::vector<TokenId> required) const {
  remove_common(required);
  required.reserve(required.size() + most_candidates(source));
  for (const TokenId token : source) {
    const auto candidates = candidates_of(token);
    required.insert(required.end(), candidates.begin(), candidates.end());
  }
  sort_without_repeats(required);
  return required;
}

}  // namespace onmt
