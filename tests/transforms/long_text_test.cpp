#include <catch2/catch_test_macros.hpp>

#include "data/base/text.h"
#include "data/base/unicode.h"
#include "transforms/long_text.h"

namespace onmt::test {
namespace {

using Parts = std::vector<std::string_view>;

Fits at_most_words(std::size_t words) {
  return [words](std::string_view text) { return count_tokens(text) <= words; };
}

Fits at_most_characters(std::size_t characters) {
  return [characters](std::string_view text) { return count_characters(text) <= characters; };
}

TEST_CASE("long text is cut between sentences, else between words, else between characters") {
  CHECK(split_into_sentences("Mr. Ng paid 3.50 euros.  Why?  He had to.", 100, at_most_words(9)) ==
        Parts{"Mr. Ng paid 3.50 euros.", "Why?", "He had to."});
  CHECK(split_into_sentences("a b c d e f g. Yes.", 100, at_most_words(3)) ==
        Parts{"a b c", "d e f", "g.", "Yes."});
  CHECK(split_into_sentences("下雨了。我们回家吧！", 100, at_most_characters(9)) ==
        Parts{"下雨了。", "我们回家吧！"});
  CHECK(split_into_sentences("äöüäöüä", 100, at_most_characters(3)) == Parts{"äöü", "äöü", "ä"});
  CHECK(split_into_sentences("äöü", 100, at_most_characters(0)) == Parts{"ä", "ö", "ü"});
}

TEST_CASE("no start is tried beyond the bytes allowed, and none ends inside a character") {
  CHECK(fitting_start("one two three", 9, at_most_words(5)) == "one two");
  CHECK(fitting_start("äöüäöü", 7, at_most_words(5)) == "äö");
}

TEST_CASE("sentences are joined by a space, in scripts that have them") {
  std::string text;
  for (const char* sentence : {"Ja.", "", "下雨了。", "走吧。", "네", "Nein."})
    append_sentence(text, sentence);
  CHECK(text == "Ja. 下雨了。走吧。네 Nein.");
}

}  // namespace
}  // namespace onmt::test
