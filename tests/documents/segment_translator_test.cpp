#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "data/base/random.h"
#include "onmt/documents/translator/glossary_file.h"
#include "tests/documents/scripted_model.h"
#include "tests/support/checks.h"
#include "tests/support/files.h"

namespace onmt::test {
namespace {

using Kind = Inline::Kind;

TEST_CASE("tags go around the words that translate their content") {
  ScriptedTranslator translator;
  translator.model.script = {{"Open the red file now.", "Jetzt die rote Datei öffnen."}};
  translator.model.lexicon = {
      {"Jetzt", "now"}, {"die", "the"}, {"rote", "red"}, {"Datei", "file"}, {"öffnen", "Open"}};
  CHECK(translator.message("<a href=\"x\">Open</a> the <b><i>red</i> file</b> <x/>now.") ==
        "<x/>Jetzt die <b><i>rote</i> Datei</b> <a href=\"x\">öffnen</a>.");
  CHECK(translator.outcome.flags.empty());
}

TEST_CASE("sentences are translated apart, and a pair may span them") {
  ScriptedTranslator translator;
  translator.model.script = {{"It rains.", "Es regnet."}, {"We stay.", "Wir bleiben."}};
  translator.model.lexicon = {
      {"Es", "It"}, {"regnet", "rains"}, {"Wir", "We"}, {"bleiben", "stay"}};
  CHECK(translator.message("It <b>rains.  We</b> stay.") == "Es <b>regnet.  Wir</b> bleiben.");
  translator.model.script = {{"It rains.", "雨だ。"},
                             {"We stay.", "残る。"},
                             {"雨だ。", "It rains."},
                             {"残る。", "We stay."}};
  CHECK(translator.message("It rains. We stay.") == "雨だ。残る。");
  CHECK(translator.message("雨だ。残る。") == "It rains. We stay.");
}

TEST_CASE("a lost placeholder is searched for again, and else placed by alignment") {
  ScriptedTranslator translator;
  translator.model.lexicon = {{"Datei", "file"}, {"löschen", "Delete"}, {"Die", "the"}};
  const bool obeys = GENERATE(true, false);
  translator.model.answer = [&](const SentenceRequest& request) {
    return SentenceResult{obeys && !request.required.empty() ? "X1 löschen."
                                                             : "Die Datei löschen."};
  };
  CHECK(translator.message("Delete the file %s.") ==
        (obeys ? "%s löschen." : "Die Datei %s löschen."));
  CHECK(translator.outcome.flags == (obeys ? Flags{} : Flags{Flag::placed_by_alignment}));
  CHECK(translator.model.asked.at(1).required == std::vector<RequiredText>{{{"X1"}, true, true}});
}

TEST_CASE("a segment that gets no output has no target, and says why") {
  ScriptedTranslator translator;
  translator.model.script = {{"Hello", ""}, {"Fine.", "Gut."}};
  CHECK(translator.message("Hello") == "(none)");
  CHECK(translator.outcome.flags == Flags{Flag::no_output});
  CHECK(translator.message("Fine. Hello") == "Gut. Hello");
  translator.model.answer = [](const SentenceRequest&) { return SentenceResult{}; };
  CHECK(translator.message("Hello") == "(none)");
  CHECK(translator.outcome.flags == Flags{Flag::too_large});
}

TEST_CASE("terms are required of the search, and inserted if it fails") {
  ScriptedTranslator translator;
  translator.resources.glossary =
      Glossary({{"sheet", "Tabelle"}, {"sheet", "blatt"}, {"IT", "EDV"}});
  translator.model.script = {{"Print it on a Sheet", "Auf Rechenblatt drucken"},
                             {"The sheet is new", "Das ist neu"}};
  translator.model.lexicon = {{"Das", "The"}, {"ist", "is"}, {"neu", "new"}};
  CHECK(translator.message("Print it on a Sheet") == "Auf Rechenblatt drucken");
  CHECK((translator.outcome.terms == 1 && translator.outcome.flags.empty()));
  translator.model.script["The Tabelle is new"] = "Es ist neu";
  CHECK(translator.message("The sheet is new") == "Das Tabelle ist neu");
  CHECK(translator.model.asked.at(2) ==
        SentenceRequest{"The Tabelle is new", {{{"Tabelle", "blatt", "Blatt"}}}});
  CHECK(translator.outcome.flags == Flags{Flag::term_inserted});
}

TEST_CASE(
    "a model that knows marks is told the term, and may inflect it unless that is forbidden") {
  ScriptedTranslator translator;
  translator.resources.glossary = Glossary(TermPairs{{"green", "grünes"}});
  translator.options.marks = TermMarks{"[s]", "[t]", "[e]"};
  translator.options.may_inflect = GENERATE(true, false);
  translator.model.answer = [](const SentenceRequest& request) {
    return SentenceResult{request.required.empty() ? "ein grüner Hut" : "ein grünes Hut"};
  };
  CHECK(translator.message("a green hat") ==
        (translator.options.may_inflect ? "ein grüner Hut" : "ein grünes Hut"));
  CHECK(split_tokens(translator.model.asked.at(0).text) ==
        split_tokens("a [s] green [t] grünes [e] hat"));
}

TEST_CASE("a glossary is a table or a term base, as people save them") {
  const ScratchFolder folder;
  const TermPairs expected{{"cell", "Zelle"}, {"row, first", "Kopfzeile"}};
  write_file("a.tsv", "cell\tZelle\nrow, first\tKopfzeile\n");
  write_file("a.csv", "\uFEFFde,en\r\nZelle,cell\r\nKopfzeile,\"row, first\"\r\n");
  CHECK(read_glossary("a.tsv", {}) == expected);
  CHECK(read_glossary("a.csv", {"en", "de"}) == expected);
  write_file("a.tbx", R"(<martif xml:lang="en"><text><body><termEntry>
      <langSet xml:lang="en"><tig><term>cell</term></tig></langSet>
      <langSet xml:lang="de"><tig><term>Zelle</term></tig></langSet></termEntry></body></text></martif>)");
  CHECK(read_glossary("a.tbx", {}) == TermPairs{expected[0]});
  for (const char* table :
       {"sep=;\nTerm;Translation\ncell; Zelle\n;\nrow, first;Kopfzeile\n\n",
        "# Glossary, tabbed\ncell\tZelle\ta comment\nrow\t\nrow, first\tKopfzeile",
        "My terms\nfr,German,en-US\ncellule,Zelle,cell\nligne,,line\n,Kopfzeile,\"row, "
        "first\"\n"}) {
    write_file("b.txt", table);
    CHECK(read_glossary("b.txt", {"en", "de"}) == expected);
  }
  CHECK_THAT(error_of<DataError>([] { read_glossary("b.txt", {}); }),
             ContainsSubstring("b.txt:2: set src_lang and tgt_lang"));
  write_file("b.csv", "cell,Zelle\nrow, first,Kopfzeile\n");
  CHECK_THAT(error_of<DataError>([] { read_glossary("b.csv", {}); }),
             ContainsSubstring("b.csv:2 has more columns"));
  write_file("b.csv", "door,T\xfcr\n");
  CHECK(read_glossary("b.csv", {}, "windows-1252") == TermPairs{{"door", "Tür"}});
}

TEST_CASE("a term is required as often as it comes, and a name only with its capital") {
  ScriptedTranslator translator;
  translator.resources.glossary = Glossary(TermPairs{{"window", "Scheibe"}, {"Word", "Word"}});
  translator.model.script = {{"a word, window or window", "Wort, Scheibe oder Fenster"},
                             {"a word, Scheibe or Scheibe", "Wort, Scheibe oder Scheibe"}};
  CHECK(translator.message("a word, window or window") == "Wort, Scheibe oder Scheibe");
  CHECK(translator.outcome.terms == 2);
}

TEST_CASE("the memory answers segments and sentences, with the new text's placeholders") {
  ScriptedTranslator translator;
  SpanFinder finder;
  const auto add = [&](const std::string& source, const std::string& target) {
    return translator.resources.memory.add({{.text = source}}, {{.text = target}}, finder);
  };
  CHECK(add("Copy {a} to <b>{b}</b>", "Nach <b>{b}</b> kommt {a}"));
  CHECK(add("See %s.", "Siehe %s."));
  CHECK_FALSE(add("Save %s", "Speichern"));
  CHECK_FALSE(add("<b>a</b> {x}", "<i>a</i> {x}"));
  CHECK(translator.message(" Copy {x} to <i>{y}</i>") == " Nach <i>{y}</i> kommt {x}");
  CHECK(translator.model.asked.empty());
  CHECK(translator.message("Wait. See %s.") == "Wait. Siehe %s.");
  CHECK((translator.outcome.remembered == 1 && translator.model.asked.size() == 1));
  CHECK(add("Page %1/%2\n", "Seite %1 von %2\n"));
  CHECK(add("%s (%d) at www.a.org", "%2$d (%1$s) bei www.a.de"));
  CHECK(translator.message("Page %1/%2") == "Seite %1 von %2");
  CHECK(translator.message("%s (%d) at www.a.org\n") == "%2$d (%1$s) bei www.a.de\n");
  for (const char* other : {"see %s.", "See %d.", "See <br>.", "Copy <x/> to <b>{b}</b>"})
    CHECK(translator.message(other) == other);
}

std::string random_text(Random& random, std::size_t most) {
  static const Tokens kParts{" ",   " ",  " ",       " ",      "word", "Other", ". ",
                             ", ",  "X1", "X2",      "x3",     "%s",   "%d",    "%",
                             "{a}", "{ ", "<b>",     "</b>",   "&",    "12",    "\u00a0",
                             "雨",  "。", "e\u0301", "\u0301", "`",    "'",     "\u200d"};
  std::string text;
  for (std::size_t count = random.below(most); count > 0; --count)
    text += kParts[random.below(kParts.size())];
  return text;
}

Segment random_segment(Random& random) {
  Segment segment{.is_message = random.below(3) == 0};
  std::vector<std::size_t> open;
  for (std::size_t id = 0, count = random.below(10); id < count || !open.empty(); ++id) {
    append_text(segment.source, random_text(random, 6) + (random.below(20) == 0 ? "\n" : ""));
    const auto kind = id < count ? static_cast<Kind>(random.below(6)) : Kind::close;
    if (segment.is_message || kind == Kind::text || (kind == Kind::close && open.empty())) continue;
    segment.source.push_back({.kind = kind, .id = kind == Kind::close ? open.back() : id});
    if (kind == Kind::open) open.push_back(id);
    if (kind == Kind::close) open.pop_back();
  }
  return segment;
}

// Each inline that is not text, with the pairs that it lies in.
std::multiset<std::vector<std::size_t>> structure_of(const Inlines& inlines) {
  std::multiset<std::vector<std::size_t>> paths;
  std::vector<std::size_t> open;
  for (const Inline& piece : inlines) {
    if (piece.kind == Kind::text) continue;
    std::vector<std::size_t> path = open;
    path.insert(path.end(), {piece.id, static_cast<std::size_t>(piece.kind)});
    paths.insert(path);
    if (piece.kind == Kind::open) open.push_back(piece.id);
    if (piece.kind == Kind::close && !open.empty()) open.pop_back();
  }
  return paths;
}

std::size_t count_in(const Inlines& inlines, std::string_view part) {
  std::size_t count = 0;
  for (const Inline& piece : inlines)
    count += (piece.text.size() - replace_all(piece.text, part, "").size()) / part.size();
  return count;
}

std::string shown(const Inlines& inlines) {
  std::string text;
  for (const auto& [kind, own, id] : inlines)
    text += kind == Kind::text
                ? own
                : std::string("[?()WM|").substr(static_cast<std::size_t>(kind) + 1, 1) +
                      std::to_string(id) + ']';
  return text;
}

TEST_CASE("with a model that copies, any segment stays as it is") {
  Random random(1);
  std::vector<Segment> segments(3000);
  for (Segment& segment : segments) segment = random_segment(random);
  const auto outcomes = ScriptedTranslator().translate(segments);
  for (auto outcome = outcomes.begin(); const Segment& segment : segments) {
    REQUIRE(shown(segment.target.value_or(Inlines())) == shown(segment.source));
    REQUIRE((outcome++)->flags.empty());
  }
}

TEST_CASE("whatever a model writes and attends to, a target has its source's structure") {
  Random random(2);
  ScriptedTranslator translator;
  translator.resources.glossary = Glossary(TermPairs{{"word", "Wort"}});
  translator.model.answer = [&](const SentenceRequest&) {
    return SentenceResult{random_text(random, 14), random.below(9) == 0};
  };
  translator.model.weight = [&](const std::string&, const std::string&) {
    return random.below(999) == 0 ? NAN : static_cast<float>(random.below(3));
  };
  std::vector<Segment> segments(5000);
  for (Segment& segment : segments) segment = random_segment(random);
  const auto outcomes = translator.translate(segments);
  std::size_t translated = 0;
  for (auto outcome = outcomes.begin(); const Segment& segment : segments) {
    const bool is_flagged = !(outcome++)->flags.empty();
    CAPTURE(shown(segment.source), shown(segment.target.value_or(Inlines())));
    REQUIRE((segment.target || is_flagged));
    if (!segment.target) continue;
    ++translated;
    const Inlines target = segment.target.value_or(Inlines());
    REQUIRE(structure_of(target) == structure_of(segment.source));
    for (const char* part : {"{a}", "\n"})
      REQUIRE(count_in(target, part) == count_in(segment.source, part));
  }
  CHECK(translated > 4000);
}

}  // namespace
}  // namespace onmt::test
