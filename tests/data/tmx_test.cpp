#include <fmt/format.h>

#include "tests/support/checks.h"
#include "tests/support/pairs.h"

namespace onmt::test {
namespace {

std::string variant(std::string_view language, std::string_view text) {
  return fmt::format("<tuv xml:lang='{}'><note>no</note><seg>{}</seg></tuv>", language, text);
}

std::string unit(std::string_view english, std::string_view german) {
  return "<tu>" + variant("en", english) + variant("de", german) + "</tu>\n";
}

std::string memory(std::string_view units) {
  return fmt::format("<!DOCTYPE tmx SYSTEM 'tmx14.dtd'>\n<tmx><header/><body>\n{}</body></tmx>\n",
                     units);
}

ReadResult read_memory(std::string_view text, CorpusInput input = {}) {
  write_file("memory", text);
  input.format = &tmx_format();
  input.files = {"memory"};
  if (input.languages.source.empty()) input.languages = {"en", "de"};
  return read_all(input);
}

std::string memory_refusal(std::string_view text) {
  return error_of([&] { read_memory(text); });
}

TEST_CASE_METHOD(ScratchFolder, "a unit gives the variants that fit the languages best") {
  const std::string text = memory(
      "<tu>" + variant("DE-de", "Farbe") + variant("fr", "couleur") + variant("en-US", "color") +
      variant("en_GB", "colour") + "</tu><tu>" + variant("eng", "x") + variant("de", "y") +
      "</tu><tu><tuv lang='en'><seg>old</seg></tuv>" + variant("de", "alt") + "</tu>");
  const ReadResult result = read_memory(text);
  CHECK(result.pairs == Tokens{"color|Farbe", "old|alt"});
  CHECK(result.lines == std::vector<std::uint64_t>{1, 3});
  CHECK(result.totals.dropped == DropCounts{{"missing_language", 1}});
  CHECK_THAT(result.findings, ContainsSubstring("en-US, en_GB, eng, fr"));
  CHECK(read_memory(text, {.languages = {"en", "en-GB"}}).pairs == Tokens{"color|colour"});
}

TEST_CASE_METHOD(ScratchFolder, "inline tags are stripped and counted, and their text is kept") {
  const ReadResult result = read_memory(
      memory(unit("<bpt i='1'>&lt;b title=\"<sub>tip</sub>\"></bpt>bold<ept i='1'>&lt;/b></ept> "
                  "<hi>and</hi><ph/> &amp; &#233;",
                  "\n  <![CDATA[<fett>]]>\x0b!\n")));
  CHECK(result.pairs == Tokens{"bold and & é|<fett> !"});
  CHECK(result.totals.stripped_tags == 4);
  CHECK(read_memory(memory(unit("one<ph>&lt;br/></ph>two<ph/>.", "a&#xB;b&#31;c"))).pairs ==
        Tokens{"one two.|a b c"});
}

TEST_CASE_METHOD(ScratchFolder,
                 "a memory's declared encoding counts, and invalid bytes are handled") {
  const std::string text = memory(unit("one", "eins") + unit("caf\xe9", "\x80"));
  CHECK(read_memory("<?xml version='1.0' encoding='windows-1252'?>" + text).pairs[1] == "café|€");
  CHECK_THAT(memory_refusal(text), ContainsSubstring("memory:4: the text is not valid UTF-8"));
  CHECK(read_memory(text, {.text = {.on_invalid = OnInvalid::replace}}).pairs[1] ==
        "caf\uFFFD|\uFFFD");
  CHECK(read_memory(text, {.text = {.on_invalid = OnInvalid::skip}}).totals.dropped ==
        DropCounts{{"invalid_text", 1}});
}

TEST_CASE_METHOD(ScratchFolder, "a memory that is cut short, foreign or past a limit is refused") {
  const std::string text = memory(unit("one", "eins"));
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    CHECK_THAT(memory_refusal(text.substr(0, size)), ContainsSubstring("cut short"));
  }
  CHECK_THAT(memory_refusal("<xliff/>"), ContainsSubstring("<xliff>, so this is not TMX"));
  CHECK_THAT(memory_refusal(memory(unit("a&nbsp;b", "c"))), ContainsSubstring("memory:3: &nbsp;"));
  CHECK_THAT(memory_refusal("<!DOCTYPE tmx [<!ENTITY a 'aa'>]><tmx/>"),
             ContainsSubstring("entity a"));
  CHECK_THAT(memory_refusal(memory(replace_all(std::string(100, '.'), ".", "<tu>"))),
             ContainsSubstring("nested deeper"));
  CHECK_THAT(memory_refusal(memory(unit(std::string(kMaxLineBytes + 1, 'x'), "y"))),
             ContainsSubstring("segment is longer"));
  CHECK_THAT(memory_refusal("<tmx><!--" + std::string(5 * kMaxLineBytes, 'x')),
             ContainsSubstring("comment is longer"));
}

}  // namespace
}  // namespace onmt::test
