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
  CHECK(SentenceSplitter().fitting_sentences("Mr. Ng paid 3.50 euros.  Why?  He had to.", 100,
                                             at_most_words(9)) ==
        Parts{"Mr. Ng paid 3.50 euros.", "Why?", "He had to."});
  CHECK(SentenceSplitter().fitting_sentences("a b c d e f g. Yes.", 100, at_most_words(3)) ==
        Parts{"a b c", "d e f", "g.", "Yes."});
  CHECK(SentenceSplitter().fitting_sentences("下雨了。我们回家吧！", 100, at_most_characters(9)) ==
        Parts{"下雨了。", "我们回家吧！"});
  CHECK(SentenceSplitter().fitting_sentences("äöüäöüä", 100, at_most_characters(3)) ==
        Parts{"äöü", "äöü", "ä"});
  CHECK(SentenceSplitter().fitting_sentences("äöü", 100, at_most_characters(0)) ==
        Parts{"ä", "ö", "ü"});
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

TEST_CASE("sentences end by the rules of their language") {
  const std::string german = "Am 3. Mai kam z.B. Dr. Ott. Das war 1990. Er blieb.";
  const Parts in_german{"Am 3. Mai kam z.B. Dr. Ott.", "Das war 1990.", "Er blieb."};
  for (const char* tag : {"de", "deu", "de-CH"})
    CHECK(SentenceSplitter(tag).sentences(german) == in_german);
  CHECK(SentenceSplitter().sentences("He is 3. She is 4.") == Parts{"He is 3.", "She is 4."});
  CHECK(SentenceSplitter("el").sentences("Τι λες; Ναι.") == Parts{"Τι λες;", "Ναι."});
}

TEST_CASE("stacked marks are cut into full parts, with few tries") {
  std::string text = "\u0e01";
  for (int mark = 1; mark < 4000; ++mark) text += "\u0e49";
  int tries = 0;
  const Parts parts = SentenceSplitter().fitting_sentences(text, 6400, [&](std::string_view part) {
    ++tries;
    return part.size() <= 300;
  });
  CHECK(parts.size() == 40);
  CHECK(tries < 40 * 20);
}

TEST_CASE("initials and titles end no sentence, and tokens stay whole") {
  for (const char* one : {"Dr. Ng met George W. Bush in St. Louis.", "The U.S. Army left.",
                          "Es kam z. B. Prof. Ott bzw. Eva.", "Пришёл А. С. Пушкин."})
    CHECK(SentenceSplitter().sentences(std::string(one) + " Ja.").size() == 2);
  CHECK(SentenceSplitter("", /*is_tokenized=*/true).sentences("Ye!@@ Ah! No.") ==
        Parts{"Ye!@@ Ah!", "No."});
}

}  // namespace
}  // namespace onmt::test
