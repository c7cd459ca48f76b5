// PO, MO and XLIFF files as corpora, and the markup that they and TMX can keep.

#include <fmt/format.h>

#include <catch2/generators/catch_generators.hpp>

#include "tests/support/checks.h"
#include "tests/support/pairs.h"

namespace onmt::test {
namespace {

ReadResult read_text_as(const CorpusFormat& format, std::string_view text, CorpusInput input = {}) {
  write_file("file", text);
  input.format = &format;
  input.files = {"file"};
  return read_all(input);
}

std::string refusal_as(const CorpusFormat& format, std::string_view text) {
  return error_of([&] { read_text_as(format, text); });
}

// tests/fuzz/seeds/catalogs has a PO file, and what msgfmt 0.21 makes of it in each byte order.
std::string sample_catalog(const char* name) {
  return read_file(source_dir() / "tests/fuzz/seeds/catalogs" / name);
}

std::string po_with_header(std::string_view fields, std::string_view entries) {
  return fmt::format("msgid \"\"\nmsgstr \"{}\"\n\n{}", fields, entries);
}

TEST_CASE_METHOD(ScratchFolder, "a PO file gives its translated messages, and counts the others") {
  const ReadResult result = read_text_as(po_format(), sample_catalog("german.po"));
  CHECK(result.pairs == Tokens{"Open <b>%s</b>?|<b>%s</b> öffnen?", "May|Mai",
                               "Say \"hi\" C:\\ A|Sag „hallo“ C:\\ A", "%d file|%d Datei",
                               "%d files|%d Dateien", "Last|Letzte"});
  CHECK(result.lines == std::vector<std::uint64_t>{10, 13, 17, 22, 22, 39});
  CHECK(result.totals.dropped == DropCounts{{"fuzzy", 1}, {"untranslated", 1}});
  CHECK_THAT(result.findings, ContainsSubstring("[de_DE]"));
}

TEST_CASE_METHOD(ScratchFolder, "an MO file gives the pairs of the PO file that it was made from") {
  Tokens expected = read_text_as(po_format(), sample_catalog("german.po")).pairs;
  const std::string compiled = sample_catalog(GENERATE("little.mo", "big.mo"));
  Tokens pairs = read_text_as(mo_format(), compiled).pairs;
  std::ranges::sort(expected);
  std::ranges::sort(pairs);
  CHECK(pairs == expected);
  // The last byte only ends the last string.
  for (std::size_t size = 4; size + 1 < compiled.size(); ++size)
    CHECK_THAT(refusal_as(mo_format(), compiled.substr(0, size)), ContainsSubstring("cut short"));
  CHECK_THAT(refusal_as(mo_format(), sample_catalog("german.po")), ContainsSubstring("path_po"));
  CHECK_THAT(refusal_as(po_format(), sample_catalog("little.mo")), ContainsSubstring("path_mo"));
}

TEST_CASE_METHOD(ScratchFolder, "a catalogue's header gives its encoding, language and plurals") {
  const std::string latin =
      po_with_header("Language: de\\nContent-Type: text/plain; charset=ISO-8859-1\\n",
                     "msgid \"for\"\nmsgstr \"f\xfcr\"\n");
  CHECK(read_text_as(po_format(), latin).pairs == Tokens{"for|für"});
  CHECK(read_text_as(po_format(), latin, {.languages = {"de", "en"}}).pairs == Tokens{"für|for"});

  const auto plural = [](std::string_view language, std::string_view rule, int forms) {
    std::string entry = "msgid \"one\"\nmsgid_plural \"many\"\n";
    for (int form = 0; form < forms; ++form) entry += fmt::format("msgstr[{0}] \"{0}\"\n", form);
    return po_with_header(fmt::format("Language: {}\\nPlural-Forms: nplurals={}; plural={};\\n",
                                      language, forms, rule),
                          entry);
  };
  const std::string joined = plural("ja", "0", 1) + plural("ar", "(n==0 ? 0 : n==1 ? 1 : 2)", 3) +
                             plural("cs", "(n==1) ? 0 : (n<=4) ? 1 : 2", 3);
  const ReadResult all = read_text_as(po_format(), joined);
  CHECK(all.pairs == Tokens{"many|0", "one|1", "many|2", "one|0", "many|2"});
  CHECK(all.totals.dropped == DropCounts{{"other_plural_form", 2}});
  const ReadResult japanese = read_text_as(po_format(), joined, {.languages = {"en", "ja"}});
  CHECK(japanese.pairs == Tokens{"many|0"});
  CHECK(japanese.totals.dropped == DropCounts{{"missing_language", 6}});
}

TEST_CASE_METHOD(ScratchFolder, "a malformed PO file is refused with its line and the cause") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"Hello\n", "file:1: a PO file needs msgid here, and this has 'Hello'"},
      {"msgid \"a\"\n", "ends before msgstr"},
      {"msgid \"a\"\nmsgid \"b\"\n", "file:2: a PO file needs msgstr here"},
      {"msgid \"a\"\nmsgstr \"b\n", "file:2: a string lacks its closing quote"},
      {"msgid a\n", "file:1: a keyword must be followed by text in double quotes"},
      {"msgid \"C:\\dir\"\n", "file:1: \\d is no escape"},
      {"msgid \"\\377\"\nmsgstr \"b\"\n", "not UTF-8"},
      {"msgid \"a\"\nmsgid_plural \"b\"\nmsgstr[1] \"c\"\n", "file:3: a PO file needs msgstr[0]"},
  }));
  CHECK_THAT(refusal_as(po_format(), text), ContainsSubstring(message));
}

TEST_CASE_METHOD(ScratchFolder, "a PO message past the limit is refused, or skipped and counted") {
  const std::string part = '"' + std::string(kMaxLineBytes / 2, 'x') + "\"\n";
  const std::string text =
      "msgid " + part + part + part + "msgstr \"y\"\nmsgid \"a\"\nmsgstr \"b\"";
  CHECK_THAT(refusal_as(po_format(), text), ContainsSubstring("longer than the limit"));
  const ReadResult result =
      read_text_as(po_format(), text, {.text = {.on_invalid = OnInvalid::skip}});
  CHECK(result.pairs == Tokens{"a|b"});
  CHECK(result.totals.dropped == DropCounts{{"overlong_line", 1}});
}

TEST_CASE_METHOD(ScratchFolder,
                 "XLIFF 1.2 gives its reviewed units, with or without their markup") {
  const std::string text = sample_catalog("version-1.xlf");
  const ReadResult stripped = read_text_as(xliff_format(), text, {.languages = {"en", "de"}});
  CHECK(stripped.pairs == Tokens{"Save all files|Alle Dateien speichern", "Bold text|Fetter Text"});
  CHECK(stripped.totals.stripped_tags == 10);
  CHECK(stripped.totals.dropped ==
        DropCounts{{"fuzzy", 1}, {"missing_language", 1}, {"untranslated", 3}});
  CHECK(
      read_text_as(xliff_format(), text, {.languages = {"de", "en"}, .keeps_markup = true}).pairs ==
      Tokens{"<g1>Alle</g1> Dateien<x2/> speichern|Save <g1>all</g1><x2/>files",
             "<b>Fetter</b> Text%s|<b>Bold</b> text%s"});
}

TEST_CASE_METHOD(ScratchFolder, "XLIFF 2 gives a pair for each segment, with its original data") {
  const std::string text = sample_catalog("version-2.xlf");
  const ReadResult stripped = read_text_as(xliff_format(), text);
  CHECK(stripped.pairs == Tokens{"Hello you.|Hallo du.", "Go on.|Weiter so."});
  CHECK(stripped.totals.dropped == DropCounts{{"fuzzy", 1}, {"untranslated", 1}});
  CHECK_THAT(stripped.findings, ContainsSubstring("XLIFF 2.0 with the languages [en to de]"));
  CHECK(read_text_as(xliff_format(), text, {.keeps_markup = true}).pairs ==
        Tokens{"Hello <i>you</i>{name}.|Hallo <i>du</i>{name}.",
               "<g1>Go</g1> on.|<g1>Weiter</g1> so."});
  CHECK_THAT(refusal_as(xliff_format(), "<tmx/>"), ContainsSubstring("so this is not XLIFF"));
  CHECK_THAT(refusal_as(xliff_format(), text.substr(0, 300)), ContainsSubstring("cut short"));
}

TEST_CASE_METHOD(ScratchFolder, "with keep_markup, TMX keeps its native codes") {
  const ReadResult result = read_text_as(tmx_format(), R"(<tmx><body><tu>
      <tuv xml:lang="en"><seg><bpt i="1">&lt;b></bpt>Hi<ept i="1">&lt;/b></ept> <ph>%s</ph><ph x="7"/><ph x="8"/></seg></tuv>
      <tuv xml:lang="de"><seg><ph x="8"/><ph>%s</ph> <bpt i="1"/>Hallo<ept i="1"/></seg></tuv></tu></body></tmx>)",
                                         {.languages = {"en", "de"}, .keeps_markup = true});
  CHECK(result.pairs == Tokens{"<b>Hi</b> %s<x1/><x2/>|<x2/>%s <g3>Hallo</g3>"});
  CHECK(result.totals.stripped_tags == 0);
}

}  // namespace
}  // namespace onmt::test
