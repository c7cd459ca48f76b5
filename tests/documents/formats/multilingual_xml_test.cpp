#include "onmt/documents/formats/xml/term_base.h"
#include "onmt/documents/formats/xml/translation_units.h"
#include "tests/documents/formats/translators.h"

namespace onmt::test::formats {
namespace {

using TermPairs = std::vector<std::pair<std::string, std::string>>;

constexpr std::string_view kTbx2 = R"(<?xml version="1.0"?>
<!DOCTYPE martif SYSTEM "TBXcoreStructV02.dtd">
<martif type="TBX" xml:lang="en"><text><body>
<termEntry>
  <langSet xml:lang="en-US"><tig><term>hard
    disk</term></tig><ntig><termGrp><term>HDD</term></termGrp></ntig></langSet>
  <langSet xml:lang="de-DE">
    <tig><term>Harddisk</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
    <tig><term>Festplatte</term></tig></langSet>
</termEntry>
<termEntry>
  <langSet xml:lang="en-US"><tig><term>slave</term></tig></langSet>
  <langSet xml:lang="de-DE"><tig><term>Sklave</term><termNote type="termStatus">forbidden</termNote></tig></langSet>
</termEntry>
</body></text></martif>)";

std::string tmx_with(std::string_view source, std::string_view target) {
  return fmt::format(R"(<tmx version="1.4"><header srclang="en"/><body><tu>
<tuv xml:lang="de"><seg>{}</seg></tuv><tuv xml:lang="EN"><seg>{}</seg></tuv></tu></body></tmx>)",
                     target, source);
}

std::string spelled_unit(std::string_view source, std::string_view target) {
  const auto units = read_tmx_units(tmx_with(source, target), "m.tmx", "", "");
  REQUIRE(units.size() == 1);
  std::string text;
  for (const Inlines& side : {units[0].first, units[0].second}) {
    for (const Inline& piece : side) {
      text += piece.kind == Inline::Kind::text ? piece.text
                                               : fmt::format("[{}{}]", piece.id, piece.text);
    }
    text += "|";
  }
  return text;
}

}  // namespace

TEST_CASE("a TBX 2 term base gives each source term a target that is not deprecated") {
  const TermPairs expected{{"hard disk", "Festplatte"}, {"HDD", "Festplatte"}};
  CHECK(read_tbx(kTbx2, "t.tbx", "en", "de") == expected);
  CHECK(read_tbx(kTbx2, "t.tbx", "", "") == expected);
  CHECK(read_tbx(encoded_as("UTF-16", std::string(kTbx2)), "t.tbx", "", "de") == expected);
  CHECK_THAT(error_of([] { read_tbx(kTbx2, "t.tbx", "en", "fr"); }),
             ContainsSubstring("no entry in both en and fr; its languages are de-de, en-us"));
}

TEST_CASE("a TBX 3 term base gives the preferred target, and three languages need a choice") {
  const std::string file = R"(<tbx xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="m" xml:lang="en">
<text><body><conceptEntry><langSec xml:lang="en"><termSec><term>file</term></termSec></langSec>
<langSec xml:lang="fr"><termSec><term>fichier</term></termSec></langSec>
<langSec xml:lang="de"><termSec><term>Akte</term></termSec><termSec><term>Datei</term>
<min:administrativeStatus>preferredTerm-admn-sts</min:administrativeStatus></termSec></langSec>
</conceptEntry></body></text></tbx>)";
  CHECK(read_tbx(file, "t.tbx", "", "de") == TermPairs{{"file", "Datei"}});
  CHECK_THAT(error_of([&] { read_tbx(file, "t.tbx", "", ""); }),
             ContainsSubstring("has the languages de, en, fr; choose two"));
}

TEST_CASE("the codes of a TMX unit correspond by x, else by their native code, else by order") {
  CHECK(spelled_unit(R"(<ph x="1">A</ph> <ph x="2">B</ph>)",
                     R"(<ph x="2">A</ph> <ph x="1">C</ph>)") == "[0A] [1B]|[1A] [0C]|");
  CHECK(spelled_unit("<ph>%s</ph> <ph>%d</ph>", "<ph>%d</ph> <ph>%s</ph><ut>new</ut>") ==
        "[0%s] [1%d]|[1%d] [0%s][4new]|");
  CHECK(spelled_unit(R"(<ph>a</ph><bpt i="1">&lt;b></bpt>x<ept i="1">&lt;/b></ept>)",
                     R"(<bpt i="7">{</bpt>y<ept i="7">}</ept><it pos="begin">b</it>)") ==
        "[0a][1<b>]x[1</b>]|[1{]y[1}][0b]|");
}

TEST_CASE("TMX codes that overlap still give well nested pairs") {
  const std::string text =
      R"(<bpt i="1">b</bpt>x<bpt i="2">i</bpt>y<ept i="1">B</ept>z<ept i="2">I</ept>)";
  CHECK(spelled(read_tmx_units(tmx_with(text, text), "m.tmx", "en", "de").at(0).first) ==
        "{b}x<y{B}z>");
}

TEST_CASE("an XML file's external entities are never read, and its faults have a line") {
  const ScratchFolder folder;
  write_file("other.txt", "outside");
  const auto fault = [](const std::string& file) {
    return error_of<DataError>([&] { read_tmx_units(file, "m.tmx", "", ""); });
  };
  CHECK_THAT(fault("<!DOCTYPE tmx [\n<!ENTITY e SYSTEM 'other.txt'>]>" + tmx_with("&e;", "b")),
             ContainsSubstring("m.tmx, line 2: the entity 'e' is external"));
  write_file("other.dtd", "<!ENTITY e 'outside'>");
  CHECK_THAT(fault("<!DOCTYPE tmx SYSTEM 'other.dtd'>" + tmx_with("&e;", "b")),
             ContainsSubstring("Entity 'e' not defined"));
  CHECK_THAT(fault("<tmx>\n\n<body></tmx>"), ContainsSubstring("line 3: not well-formed XML"));
  CHECK_THAT(fault("<tmx>\n\xff</tmx>"), ContainsSubstring("line 2: the text is not valid UTF-8"));
  CHECK_THAT(fault("<html/>"), ContainsSubstring("the root element is <html>, but must be <tmx>"));
  CHECK_THAT(fault(repeated("<a>", 300)), ContainsSubstring("the limit of 256 levels"));

  std::string entities = "<!ENTITY e0 'laugh'>";
  for (int level = 1; level < 10; ++level)
    entities +=
        fmt::format("<!ENTITY e{} '{}'>", level, repeated(fmt::format("&e{};", level - 1), 10));
  const std::string head = "<!DOCTYPE tmx [" + entities + "]>";
  CHECK_THAT(fault(head + tmx_with("&e9;", "b")), ContainsSubstring("over a limit"));
  CHECK(read_tmx_units(head + tmx_with("&e0;s", "b"), "m.tmx", "", "").at(0).first.at(0).text ==
        "laughs");
}

}  // namespace onmt::test::formats
