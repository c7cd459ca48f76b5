// Writes PREFIX.src and PREFIX.tgt with any number of pairs of invented words, for benchmarks. As
// in real text, most tokens follow Zipf's law, and the rest come from a tail without end, so that
// the vocabulary grows with about the 0.6th power of the length. A shorter corpus is a longer one's
// start.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include "data/base/paths.h"
#include "data/base/random.h"
#include "data/base/sides.h"
#include "data/base/text.h"

namespace {

using namespace onmt;

constexpr double kCommonWords = 10000;
constexpr double kShareOfTail = 0.12;

class Language {
 public:
  Language(std::string_view onsets, std::string_view rhymes) {
    for (const std::string& rhyme : split_tokens(rhymes)) {
      for (const std::string& onset : split_tokens(onsets)) syllables_.push_back(onset + rhyme);
    }
  }

  void append_sentence(std::uint64_t words, Random& random, std::string& text) const {
    for (; words > 0; --words) {
      for (std::uint64_t rank = draw_rank(random); rank > 0;
           rank = (rank - 1) / syllables_.size()) {
        text += syllables_[(rank - 1) % syllables_.size()];
      }
      text += words > 1 ? ' ' : '\n';
    }
  }

 private:
  // From 1.
  static std::uint64_t draw_rank(Random& random) {
    const double draw = 1 - random.uniform();
    if (draw > kShareOfTail) {
      const double share = (draw - kShareOfTail) / (1 - kShareOfTail);
      return static_cast<std::uint64_t>(std::pow(kCommonWords, share));
    }
    return static_cast<std::uint64_t>(
        std::min(kCommonWords * std::pow(draw / kShareOfTail, -1.5), 1e18));
  }

  std::vector<std::string> syllables_;
};

void write_corpus(const Path& prefix, std::uint64_t pairs) {
  const BothSides<Language> languages{{"t s m b l r d n", "o a e i in er"},
                                      {"d z g w sch k f h", "e a u ü en ar"}};
  BothSides<File> files{File::create(with_suffix(prefix, ".src")),
                        File::create(with_suffix(prefix, ".tgt"))};
  BothSides<std::string> text;
  Random random(1);
  for (std::uint64_t pair = 1; pair <= pairs; ++pair) {
    const std::uint64_t words = 3 + random.below(10) + random.below(20);
    for (const Side side : kSides) {
      languages[side].append_sentence(words + random.below(3), random, text[side]);
      if (pair % 10000 != 0 && pair != pairs) continue;
      files[side].write(text[side]);
      text[side].clear();
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const auto pairs = argc == 3 ? parse_number<std::uint64_t>(argv[2]) : std::nullopt;
  if (!pairs) {
    std::cerr << "usage: scale-corpus PREFIX PAIRS\n";
    return 2;
  }
  try {
    write_corpus(argv[1], *pairs);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
