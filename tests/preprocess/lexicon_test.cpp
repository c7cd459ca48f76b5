#include "onmt/preprocess/lexicon/lexicon.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "data/base/random.h"
#include "data/shortlist.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

constexpr TokenId kLexiconTokens = 60;

Vocabularies numbered_vocabularies() {
  Tokens tokens(kSpecialTokens.begin(), kSpecialTokens.end());
  while (std::ssize(tokens) < kLexiconTokens) tokens.push_back(fmt::to_string(tokens.size()));
  return {Vocabulary(tokens), Vocabulary(tokens)};
}

TokenId planted_translation(TokenId source) {
  return kLexiconTokens + 3 - source;
}

// Each target is its source's translation backwards, which the preference for the diagonal opposes.
EncodedPairs reversed_pairs() {
  Random random(1);
  std::vector<TokenId> tokens(kLexiconTokens - 4);
  std::iota(tokens.begin(), tokens.end(), 4);
  EncodedPairs pairs;
  while (pairs.size() < 500) {
    random.shuffle(tokens);
    const auto source = std::span(tokens).first(3 + random.below(6));
    std::vector<TokenId> target(source.size());
    std::ranges::transform(source, target.rbegin(), planted_translation);
    pairs.add({.source = source, .target = target});
  }
  return pairs;
}

TEST_CASE("a lexicon finds planted translations, the same on any number of threads") {
  const EncodedPairs pairs = reversed_pairs();
  const Lexicon lexicon(pairs, numbered_vocabularies(), 1);
  const Lexicon threaded(pairs, numbered_vocabularies(), 3);
  for (TokenId source = 4; source < kLexiconTokens; ++source) {
    const auto entries = lexicon.sources_of(planted_translation(source));
    const auto best = std::ranges::max(entries, {}, &Lexicon::Entry::probability);
    CHECK(best.source == source);
    CHECK(best.probability > 0.8);
    CHECK(std::ranges::equal(entries, threaded.sources_of(planted_translation(source)), {},
                             &Lexicon::Entry::probability, &Lexicon::Entry::probability));
  }
}

TEST_CASE("an aligner links each token to its source, and leaves out what has none") {
  const TokenAligner aligner(Lexicon(reversed_pairs(), numbered_vocabularies(), 1));
  const auto links = [&](const std::vector<TokenId>& source, const std::vector<TokenId>& target) {
    const auto numbers = aligner.link_numbers({.source = source, .target = target});
    return EncodedPair{.link_numbers = numbers}.links();
  };
  CHECK(links({5, 9, 30},
              {planted_translation(30), planted_translation(7), planted_translation(5)}) ==
        std::vector<TokenLink>{{2, 3, 0, 1}, {0, 1, 2, 3}});
  CHECK(links({}, {planted_translation(5)}).empty());
  CHECK(links(std::vector<TokenId>(kLongestLexiconSide + 1, 5), {planted_translation(5)}).empty());
}

TEST_CASE("a shortlist keeps its lists through its bytes, and refuses those of any other shape") {
  const Vocabularies vocabularies = numbered_vocabularies();
  std::vector<std::vector<TokenId>> candidates(kLexiconTokens);
  candidates[5] = {40, 7, 12, 40};
  candidates[59] = {12, 59};
  const std::string bytes = Shortlist({7, 3, 0}, candidates).bytes();
  const Shortlist read = Shortlist::from_bytes(bytes, vocabularies).value_or(Shortlist({}, {}));
  REQUIRE(std::ranges::equal(read.common(), std::vector{0, 3, 7}));
  CHECK(read.own_tokens(std::vector{59, 6, 5, 5}, {20, 3}) == std::vector{12, 20, 40, 59});

  for (std::size_t size = 0; size < bytes.size(); ++size)
    CHECK(!Shortlist::from_bytes(bytes.substr(0, size), vocabularies));
  CHECK(!Shortlist::from_bytes(bytes + std::string(4, '\0'), vocabularies));
  for (const std::vector<TokenId>& common :
       {std::vector{3, 60}, std::vector{3, -1}, std::vector{4}})
    CHECK(!Shortlist::from_bytes(Shortlist(common, candidates).bytes(), vocabularies));
}

}  // namespace
}  // namespace onmt::test
