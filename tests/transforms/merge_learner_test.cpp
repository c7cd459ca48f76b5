#include <algorithm>
#include <map>

#include "data/base/random.h"
#include "data/base/text.h"
#include "tests/support/checks.h"
#include "transforms/subwords/subword_learner.h"

namespace onmt::test {
namespace {

// Counts every pair anew for each merge. The words are ASCII.
std::string plain_merges(const WordCounts& counts) {
  std::vector<std::pair<Tokens, std::int64_t>> words;
  for (const auto& [word, count] : counts) {
    Tokens& symbols = words.emplace_back(Tokens(), count).first;
    for (const char letter : word) symbols.emplace_back(1, letter);
    symbols.back() += "</w>";
  }
  for (std::string text = "#version: 0.2\n";;) {
    std::map<std::pair<std::string, std::string>, std::int64_t> pairs{{{}, 0}};
    for (const auto& [symbols, count] : words) {
      for (std::size_t at = 1; at < symbols.size(); ++at)
        pairs[{symbols[at - 1], symbols[at]}] += count;
    }
    const auto [best, count] = *std::ranges::max_element(
        pairs, {}, [](const auto& entry) { return std::tie(entry.second, entry.first); });
    if (count < 2) return text;
    text += best.first + ' ' + best.second + '\n';
    for (auto& word : words) {
      Tokens& symbols = word.first;
      for (auto at = symbols.begin(); at != symbols.end() && at + 1 != symbols.end(); ++at) {
        if (at[0] != best.first || at[1] != best.second) continue;
        at[0] += at[1];
        symbols.erase(at + 1);
      }
    }
  }
}

TEST_CASE("the merges learned are those of subword-nmt") {
  const Path fixtures = source_dir() / "tests/fixtures/transforms";
  WordCounts words;
  for (const std::string& line : split_lines(read_file(fixtures / "sentences.txt"))) {
    for (const std::string& word : split_tokens(line)) ++words[word];
  }
  const std::string expected = read_file(fixtures / "merges.txt");
  CHECK(learn_merges(words, 300, /*follows_tokenizer=*/false).text == expected);
}

TEST_CASE("updating the counts gives the merges of counting anew, also for runs and ties") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    WordCounts words;
    for (int drawn = 0; drawn < 60; ++drawn) {
      std::string word(1 + random.below(12), ' ');
      for (char& letter : word) letter = static_cast<char>('a' + random.below(2 + (seed % 3)));
      words[word] += static_cast<std::int64_t>(1 + random.below(3));
    }
    CHECK(learn_merges(words, SIZE_MAX, /*follows_tokenizer=*/false).text == plain_merges(words));
  }
}

}  // namespace
}  // namespace onmt::test
