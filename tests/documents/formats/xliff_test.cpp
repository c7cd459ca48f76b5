#include <catch2/generators/catch_generators.hpp>
#include <set>

#include "tests/documents/formats/translators.h"

namespace onmt::test::formats {
namespace {

std::string xliff_2_with(std::string_view source, std::string_view languages = "trgLang='de'") {
  return fmt::format(
      "<xliff version='2.1' srcLang='en' {}><file><unit><segment>\n<source>{}</source></segment>"
      "</unit></file></xliff>",
      languages, source);
}

}  // namespace

TEST_CASE("XLIFF 1.2 gains targets that await review, with the source's inline elements") {
  const std::string sample = read_sample("sample-1.2.xlf");
  CHECK(spelled_sources(DocumentFormat::xliff, sample) ==
        Tokens{"Press <the red button> to call {}.", "<Never> open {Safe} alone.", "It is late.",
               "Go home."});
  const auto untouched = open_as(DocumentFormat::xliff, sample);
  CHECK(untouched->kept_translations == 1);
  CHECK(untouched->render() == sample);

  const std::string start =
      R"(<target state="needs-review-translation" state-qualifier="mt-suggestion">)";
  std::string expected = replace_all(
      sample, "<note>",
      start +
          R"(<x id="2" equiv-text="{{name}}"/> &lt;b&gt; <g id="1" ctype="bold">&amp;</g></target>)" +
          "\n        <note>");
  expected = replace_all(
      expected, R"(<target state="new">Never open Safe alone.)",
      start +
          R"(<mrk mtype="protected">Safe</mrk><bpt id="1">&lt;i&gt;</bpt>nie<ept id="1">&lt;/i&gt;</ept>)");
  expected = replace_all(
      expected, "</seg-source>",
      "</seg-source>\n        " + start +
          R"(<mrk mtype="seg" mid="1">A</mrk> <mrk mtype="seg" mid="2">B</mrk></target>)");
  CHECK(translate_with(DocumentFormat::xliff, sample,
                       answer_with({"{} \\<b\\> <&>", "{}<nie>", "A", "B"})) == expected);
}

TEST_CASE("XLIFF 2 gains targets and states, and what it protects stays") {
  const std::string sample = read_sample("sample-2.xlf");
  CHECK(open_as(DocumentFormat::xliff, sample)->render() == sample);
  CHECK_THAT(
      translate_with(DocumentFormat::xliff, sample, shout_source),
      ContainsSubstring("<target>Schließen</target>") &&
          ContainsSubstring(R"(<segment state="translated" subState="onmt:needs-review">)") &&
          ContainsSubstring(R"(<target><sc id="3"/>NEVER<ec startRef="3"/> OPEN <sm id="4" )"
                            R"(translate="no"/>Safe<em startRef="4"/> ALONE.</target>)") &&
          !ContainsSubstring("BRAND"));
}

TEST_CASE("an XLIFF unit that is translated anew is no longer approved") {
  const auto document = open_document(
      DocumentFormat::xliff, {.bytes = read_sample("sample-1.2.xlf"), .retranslates = true});
  CHECK_THAT(translate_with(*document, shout_source),
             ContainsSubstring(">CLOSE</target>") && !ContainsSubstring("approved"));
}

TEST_CASE("an XLIFF target that moves codes of a fixed order is rejected") {
  const std::string file = xliff_2_with("<ph id='1' canReorder='firstNo'/>a<pc id='2'>b</pc>");
  CHECK_THAT(translate_with(DocumentFormat::xliff, file, answer_with({"{}<c>d"})),
             ContainsSubstring("<target>"));
  const auto document = open_as(DocumentFormat::xliff, file);
  CHECK_THAT(translate_with(*document, answer_with({"<c>{}"})), !ContainsSubstring("<target>"));
  CHECK(document->segments[0].is_target_rejected);
}

TEST_CASE("an XLIFF file needs a version, sources and a target language") {
  CHECK_THAT(refusal_of(DocumentFormat::xliff, "<xliff/>"), ContainsSubstring("needs a version"));
  CHECK_THAT(refusal_of(DocumentFormat::xliff,
                        "<xliff version='1.2'><file>\n<trans-unit/></file></xliff>"),
             ContainsSubstring("line 2: <trans-unit> has no <source>"));
  CHECK_THAT(
      error_of([] { open_document(DocumentFormat::xliff, {.bytes = xliff_2_with("a", "")}); }),
      ContainsSubstring("set tgt_lang"));
  CHECK_THAT(translate_with(DocumentFormat::xliff, xliff_2_with("a", ""), copy_source),
             ContainsSubstring("trgLang=\"de\""));
}

TEST_CASE("whatever the translations are, each XLIFF target has its source's elements") {
  const std::string sample = read_sample(GENERATE("sample-1.2.xlf", "sample-2.xlf"));
  std::size_t targets = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    const XmlTree tree =
        read_xml(translate_with(DocumentFormat::xliff, sample, hostile_translator(seed)), "result");
    for (const xmlNode* target : find_elements(xmlDocGetRootElement(tree.get()), "target")) {
      if (attribute_of(target, "state") == "new") continue;
      const auto elements_of = [](const xmlNode* parent) {
        std::multiset<std::string> elements;
        for (const xmlNode* child : children_of(parent)) elements.insert(skeleton_of(child));
        elements.erase("");
        return elements;
      };
      const xmlNode* segmented = find_child(target->parent, "seg-source");
      CHECK(elements_of(target) ==
            elements_of(segmented == nullptr ? find_child(target->parent, "source") : segmented));
      ++targets;
    }
  }
  CHECK(targets > 250);
}

}  // namespace onmt::test::formats
