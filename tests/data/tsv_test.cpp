#include <catch2/generators/catch_generators.hpp>

#include "data/input/tsv_columns.h"
#include "tests/support/checks.h"
#include "tests/support/pairs.h"

namespace onmt::test {
namespace {

ReadResult read_table(std::string_view text, CorpusInput input = {}) {
  write_file("table", text);
  input.format = &tsv_format();
  input.files = {"table"};
  return read_all(input);
}

std::string refusal(std::string_view text, const CorpusInput& input = {}) {
  return error_of([&] { read_table(text, input); });
}

TEST_CASE_METHOD(ScratchFolder, "titles, headers and extra columns leave the same pairs") {
  const std::string text =
      GENERATE("a cat\tein Kater\nyes\tja\n", "source\ttarget\na cat\tein Kater\nyes\tja\n",
               "English (US)\tDeutsch\na cat\tein Kater\nyes\tja\n",
               "Target text\tSource text\nein Kater\ta cat\nja\tyes\n",
               "My export\t\t\n\t\t\nen_US\tde-DE\t\na cat\tein Kater\t\n\t\t\nyes\tja\t\n",
               "Exported\t2024-01-01\nen\tde\na cat\tein Kater\nyes\tja\n",
               "1\ta cat\tein Kater\t0.9\n2\tyes\tja\t1e-2\n",
               "Nr\tLinks\tRechts\n1\ta cat\tein Kater\n2\tyes\tja\n",
               "id\tnote\ten\tde\nx\tfine here\ta cat\tein Kater\ny\t\tyes\tja\n",
               "http://a.example/x\ta cat\tein Kater\nhttp://a.example/y\tyes\tja\n",
               "\"en\"\t\"de\"\n\"a cat\"\t\"ein Kater\"\n\"yes\"\t\"ja\"\n",
               "en\tde\na cat\tein Kater\n\uFEFFen\tde\nyes\tja\n",
               "en;de\na cat;ein Kater\nyes;ja\n", "en,de\na cat,ein Kater\nyes,ja\n");
  CAPTURE(text);
  CHECK(read_table(text).pairs == Tokens{"a cat|ein Kater", "yes|ja"});
}

TEST_CASE_METHOD(ScratchFolder, "languages, titles or numbers choose among columns of text") {
  const std::string text = "de\tfr\ten\nja\toui\tyes\n";
  CHECK_THAT(refusal(text), ContainsSubstring("3 of its 3 columns hold text; set tsv_columns") &&
                                ContainsSubstring("2: 'fr'"));
  CHECK(read_table(text, {.languages = {"en", "de"}}).pairs == Tokens{"yes|ja"});
  CHECK(read_table(text, {.options = TsvOptions{.columns = {"FR", "de"}}}).pairs ==
        Tokens{"oui|ja"});
  CHECK(
      read_table(text, {.options = TsvOptions{.has_header = false, .columns = {"3", "2"}}}).pairs ==
      Tokens{"en|fr", "yes|oui"});
  CHECK_THAT(refusal(text, {.options = TsvOptions{.columns = {"1", "4"}}}),
             ContainsSubstring("no column 4"));
  CHECK_THAT(refusal(text, {.options = TsvOptions{.columns = {"de", "es"}}}),
             ContainsSubstring("title 'es'"));
  CHECK_THAT(refusal("en\tfr\nyes\toui\n", {.languages = {"en", "de"}}),
             ContainsSubstring("tgt_lang is de"));
  CHECK(read_table("German\tDeutsch\nyes\tja\n").pairs.size() == 2);
}

TEST_CASE_METHOD(ScratchFolder, "a title does not make sentences of numbers or labels") {
  const std::string text =
      GENERATE("No\tEnglish\tCebuano\n1\ta cat\tein Kater\n2\tyes\tja\n",
               "English\tTranslation\tSource\na cat\tein Kater\tBible\nyes\tja\tBible\n",
               "en\tde\ta cat\tein Kater\nen\tde\tyes\tja\n",
               "src_lang\ttgt_lang\tleft\tright\nen\tde\ta cat\tein Kater\nen\tde\tyes\tja\n");
  CHECK(read_table(text).pairs == Tokens{"a cat|ein Kater", "yes|ja"});
  CHECK_THAT(refusal("English\tTranslation\tSource\na\tb\tc\nd\te\tf\n"),
             ContainsSubstring("3 columns hold text"));
  CHECK(read_table("No\tNe\nyes\tano\n").pairs.size() == 2);
}

TEST_CASE_METHOD(ScratchFolder, "any name of src_lang and tgt_lang gives a table's direction") {
  const std::string header = GENERATE("deu\teng", "Deutsch\tEnglisch", "DE\tEN-us");
  CHECK(read_table(header + "\nja\tyes\n", {.languages = {"en", "de"}}).pairs == Tokens{"yes|ja"});
}

TEST_CASE_METHOD(ScratchFolder, "a spreadsheet's quotes are undone, and a corpus's stay") {
  const ReadResult exported =
      read_table("\"He said \"\"hi\"\"\"\t\"two\nlines\tand a tab\"\nyes\tja\n");
  CHECK(exported.pairs == Tokens{"He said \"hi\"|two lines and a tab", "yes|ja"});
  CHECK(exported.lines == std::vector<std::uint64_t>{1, 3});
  CHECK(read_table("\"No, thanks\"\t\"Nein, danke\"\na cat\tein Kater\n").pairs[0] ==
        "No, thanks|Nein, danke");

  CHECK(read_table("\"Hi,\" he said\t\"Hallo\"\n").pairs == Tokens{"\"Hi,\" he said|\"Hallo\""});
  CHECK(read_table("\"Go on.\"\t\"Weiter.\"\na cat\tein Kater\n").pairs[0] ==
        "\"Go on.\"|\"Weiter.\"");
  CHECK(read_table("\"I came.\t„Ich kam.\nI saw.\"\tIch sah.“\n").pairs ==
        Tokens{"\"I came.|„Ich kam.", "I saw.\"|Ich sah.“"});
}

TEST_CASE_METHOD(ScratchFolder, "quotes that first appear late in a table are judged there") {
  std::string start;
  for (int line = 0; line < 1500; ++line) start += "a cat\tein Kater\n";
  CHECK(read_table(start + "\"a \"\"b\"\"\"\tc\n").pairs.back() == "a \"b\"|c");
  CHECK(read_table(start + "\"a b\"\t\"c d\"\n").pairs.back() == "\"a b\"|\"c d\"");
}

TEST_CASE_METHOD(ScratchFolder, "what is ambiguous in a table is refused with its cause") {
  const std::string mixed = "\"a \"\"b\"\"\"\tc\n\"d\" e\tf\n";
  CHECK_THAT(refusal(mixed), ContainsSubstring("line 1 quotes its cells") &&
                                 ContainsSubstring("line 2 has quotes as plain text"));
  CHECK(read_table(mixed, {.options = TsvOptions{.has_quotes = false}}).pairs.size() == 2);
  CHECK_THAT(refusal(mixed, {.options = TsvOptions{.has_quotes = true}}),
             ContainsSubstring("table:2: a cell starts with a quote"));
  CHECK_THAT(refusal("Well, here it is.\nNo, it is not.\n"), ContainsSubstring("have a tab"));
  CHECK_THAT(refusal("a,b;c\nd,e;f\n"), ContainsSubstring("both commas and semicolons"));
  CHECK_THAT(refusal(std::string(20000, '\t')), ContainsSubstring("limit of 16384 cells"));
}

TEST_CASE_METHOD(ScratchFolder, "a stray tab or quote costs its own row and no other") {
  const std::string text = "a\tb\nc\td\te\n\"f\tg\nh\ti\n";
  CHECK_THAT(refusal(text), ContainsSubstring("table:2: the row has 3 cells where most have 2"));
  const ReadResult result = read_table(
      text, {.text = {.on_invalid = OnInvalid::skip}, .options = TsvOptions{.has_quotes = true}});
  CHECK(result.pairs == Tokens{"a|b", "h|i"});
  CHECK(result.totals.dropped == DropCounts{{"malformed_row", 2}});
}

TEST_CASE_METHOD(ScratchFolder, "a column is not given up for its repeats while it is needed") {
  const CorpusInput input{.languages = {"en", "de"}};
  CHECK(read_table("id\ten\tde\tnote\n1\ta\tnone\tx\n2\tb\tnone\ty\n3\tc\tja\tz\n", input).pairs ==
        Tokens{"a|none", "b|none", "c|ja"});
  const std::string notice = "\tShared under a free licence by ";
  CHECK(read_table("Go.\tGeh." + notice + "Al\nGo.\tLos!" + notice + "Bo\nHi.\tHallo" + notice +
                   "Cy\n")
            .pairs == Tokens{"Go.|Geh.", "Go.|Los!", "Hi.|Hallo"});
}

TEST_CASE_METHOD(ScratchFolder, "only sure titles make a header of a later row") {
  CHECK(read_table("bird\tvogel\ncat\tkat\ndog\thond\n").pairs.size() == 3);
  CHECK(read_table("Exported\ttoday\nGerman\tEnglish\nja\tyes\n",
                   {.languages = {"en", "de"}, .options = TsvOptions{.has_header = true}})
            .pairs == Tokens{"yes|ja"});
}

TEST_CASE_METHOD(ScratchFolder, "other codes of a language are titles too") {
  for (const std::string header : {"eng_Latn\tarb_Arab", "eng\tcmn", "en\tes-419"})
    CHECK(read_table(header + "\nyes\tsure\n").pairs == Tokens{"yes|sure"});
  CHECK(read_table("eng\tger\nyes\tja\n", {.languages = {"de", "en"}}).pairs == Tokens{"ja|yes"});
}

}  // namespace
}  // namespace onmt::test
