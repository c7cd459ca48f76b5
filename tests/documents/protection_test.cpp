#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "onmt/documents/text/numbers.h"
#include "tests/documents/scripted_model.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

TEST_CASE("each kind of placeholder reaches the model as a stand-in, and comes back unchanged") {
  const std::string kept = GENERATE(
      "%s", "%-5.2f", "%1$s", "%lld", "%(user_name)s", "%@", "%1", "%PRODUCTNAME", "%{count}", "{}",
      "{0}", "{name!r:>10}", "{when, date, short}", "{{ user.name }}", "{% url 'home' %}",
      "${HOME}", "$(ARG1)", "$PATH", "https://example.org/a_(b)?c=1&d=%20", "www.example.org",
      "me@example.org", "/etc/a.d/b.conf", "~/a/b/", "👍🏽", "❤️", "--dry-run",
      "https://example.org/?a[]=b&c=d", "https://example.org/wiki/東京", "~/.ssh/config",
      "./configure", "1️⃣", "-I/usr/include", "--color[=always]", "me@bücher.de",
      R"(C:\Program Files\new\a.txt)", "{file name}", ":name", "--color=auto", "-v", "`rm -rf`",
      "<code>ls</code>", "<file>", "&nbsp;", "%d:%02d");
  CAPTURE(kept);
  ScriptedTranslator translator;
  translator.model.script = {{"Use X1, please.", "Bitte X1 nehmen."}};
  CHECK(translator.message(fmt::format("Use {}, please.", kept)) ==
        fmt::format("Bitte {} nehmen.", kept));
  CHECK(translator.outcome.flags.empty());
}

TEST_CASE("the model cannot attach anything to an address, an option or a variable") {
  ScriptedTranslator translator;
  translator.model.script = {{"The X1 page", "Die X1-Seite"}, {"With X1 too", "MitX1s"}};
  CHECK(translator.message("The www.example.org page") == "Die www.example.org Seite");
  CHECK(translator.message("The %s page") == "Die %s-Seite");
  CHECK(translator.message("With --force too") == "Mit --force s");
  CHECK(translator.message("With $HOME too") == "Mit$HOME s");
}

TEST_CASE("ordinary text is not taken for a placeholder") {
  const std::string text =
      GENERATE("It is 50% of all.", "It costs $5.99 or $20.", "A well-known 1 < 2 > 0 fact - yes.",
               "Tom & Jerry; or not.", "It is -5 outside.", "Read and/or write at 5 km/h/s ©.",
               "Eine 50%ige Chance.", "Datumsformate und -zeiten: 10:30 :)");
  ScriptedTranslator translator;
  CHECK(translator.message(text) == text);
  CHECK(translator.model.asked.at(0).text == text);
}

TEST_CASE("outer spaces and line breaks are copied, and text without letters is not translated") {
  ScriptedTranslator translator;
  translator.model.script = {{"One", "Eins"}, {"two", "zwei"}};
  CHECK(translator.message("\t One\r\n\n  two \n%s: 12\u00a0") ==
        "\t Eins\r\n\n  zwei \n%s: 12\u00a0");
  CHECK(translator.model.asked.size() == 2);
  CHECK(translator.message("").empty());
}

TEST_CASE("a user's pattern is protected, and a wrong one is named") {
  ScriptedTranslator translator;
  translator.patterns = {R"(ACME-\d+)"};
  translator.model.script = {{"Buy X1 now", "Jetzt X1 kaufen"}};
  CHECK(translator.message("Buy ACME-12 now") == "Jetzt ACME-12 kaufen");
  translator.patterns = {"(a"};
  CHECK_THAT(error_of([&] { translator.message("a"); }),
             ContainsSubstring("'(a' is no regular expression"));
}

TEST_CASE("a user's pattern does not cut a placeholder or an address") {
  ScriptedTranslator translator;
  translator.patterns = {R"(\d+)", R"(\)s of)"};
  translator.message("See www.example.org/v2/a or %(v2)s of 7");
  CHECK(translator.model.asked.at(0).text == "See X1 or X2 X3");
}

TEST_CASE("a tag may follow a percent sign") {
  ScriptedTranslator translator;
  translator.message("<b>5%</b> or 6%<br/> of %<name>s");
  CHECK(translator.model.asked.at(1).text == "of X1");
  CHECK(translator.model.asked.at(0).text == "5% or 6%");
}

TEST_CASE("bars, spelled line breaks and columns part a message") {
  ScriptedTranslator translator;
  translator.model.script = {{"none", "keine"}, {"one", "eine"}, {"all", "100 %sicher"}};
  CHECK(translator.message(R"(none | one\none    all)") == R"(keine | eine\neine    100 % sicher)");
  translator.model.script = {{"seat #5", "Platz #5"}};
  CHECK(translator.message("{g, select, other {seat #5}}") == "{g, select, other {Platz #5}}");
}

TEST_CASE("a stand-in is never a name that the sentence has") {
  ScriptedTranslator translator;
  translator.model.script = {{"The BMW X1 of X2", "x2s BMW X1"}};
  CHECK(translator.message("The BMW X1 of {owner}") == "{owner}s BMW X1");
}

TEST_CASE("each branch of a plural is translated, and its frame is kept") {
  ScriptedTranslator translator;
  translator.model.script = {{"X1 file", "X1 Datei"}, {"X1 files of X2", "X2: X1 Dateien # {"}};
  CHECK(translator.message("{n, plural, one {# file} other {# files of {who}}}") ==
        "{n, plural, one {# Datei} other {{who}: # Dateien  }}");
  CHECK(translator.outcome.flags == Flags{Flag::markup_removed});
}

TEST_CASE("what the model writes cannot become a directive or a tag") {
  ScriptedTranslator translator;
  translator.model.script = {
      {"X1% done", "X1 % sind fertig"}, {"Hello", "Hallo %s <b>{x}"}, {"A & B", "A < B & C"}};
  CHECK(translator.message("%d%% done", {"c"}) == "%d %% sind fertig");
  CHECK(translator.message("<i>A &amp; B</i>") == "<i>A &lt; B &amp; C</i>");
  CHECK(translator.message("Hello") == "Hallo  ");
  CHECK(translator.outcome.flags == Flags{Flag::markup_removed});
}

TEST_CASE("placeholders without numbers keep their order, and named ones may move") {
  ScriptedTranslator translator;
  translator.model.script = {{"X1 has X2", "X2 bei X1"}};
  CHECK(translator.message("%(a)s has %(b)d") == "%(b)d bei %(a)s");
  CHECK(translator.model.asked.size() == 1);
  CHECK(translator.message("%s has %d") == "%s bei %d");
  CHECK(translator.model.asked.back().required.at(1).is_ordered);
  CHECK(translator.outcome.flags == Flags{Flag::placed_by_alignment});
}

TEST_CASE("numbers are the same in any language's spelling") {
  CHECK(numbers_in("1,250.5 on 03/7") == Tokens{"1250", "3", "5", "7"});
  CHECK(numbers_in("am 7.3. 1\u202f250,5") == Tokens{"1250", "3", "5", "7"});
  CHECK(numbers_in("\u0664\u0662 or 0") == Tokens{"0", "42"});
  ScriptedTranslator translator;
  translator.model.script = {{"Take 15 mg", "Nimm 50 mg"}};
  CHECK(translator.message("Take 15 mg") == "Nimm 50 mg");
  CHECK(translator.outcome.flags == Flags{Flag::numbers_differ});
}

}  // namespace
}  // namespace onmt::test
