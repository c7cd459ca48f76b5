#include <libxml/HTMLparser.h>

#include "tests/documents/formats/translators.h"

namespace onmt::test::formats {
namespace {

std::string shouted_html(std::string_view html) {
  return translate_with(DocumentFormat::html, html, shout_source);
}

std::string skeleton_of_page(const std::string& html) {
  const XmlTree tree(htmlReadMemory(html.data(), static_cast<int>(html.size()), nullptr, "UTF-8",
                                    HTML_PARSE_NOERROR));
  return skeleton_of(xmlDocGetRootElement(tree.get()), "alt title lang");
}

}  // namespace

TEST_CASE("a page's text, alt and title are translated, and its code and scripts are not") {
  CHECK(spelled_sources(DocumentFormat::html, read_sample("sample.html")) ==
        Tokens{"The garden & the house", "A day in the <garden>",
               "The <old man> reads <a <long> book>. He runs {ls -l} every day.|Then he sleeps.",
               "A good book", "{} The dog belongs to {Big Apple}.", "A small dog", "The first page",
               "The café is closed.", "Name", "The water is cold."});
}

TEST_CASE("a fragment of HTML stays a fragment, and its target's text is escaped") {
  CHECK(translate_with(DocumentFormat::html,
                       " <P CLASS=x>Press <A HREF='?a&b' title=Go>it</A> <img alt=a/>\r\n",
                       answer_with({"{} <\\<b\\>> &amp;\u00A0", "\"x\"", "b"})) ==
        " <P CLASS=x><img alt=\"b\"> <a href=\"?a&amp;b\" title=\"&quot;x&quot;\">&lt;b&gt;</A> "
        "&amp;amp;&nbsp;\r\n");
  CHECK(shouted_html("a < b &notin; c <") == "A &lt; B ∉ C &lt;");
  CHECK(shouted_html("").empty());
}

TEST_CASE("translate=no holds until its element ends, even without an end tag") {
  CHECK(shouted_html("<p translate=no>a<b title=b>c<p>d<div class='x notranslate'><div>e</div>f"
                     "<p translate=yes>g</p></div>h") ==
        "<p translate=no>a<b title=b>c<p>D<div class='x notranslate'><div>e</div>f"
        "<p translate=yes>G</p></div>H");
  CHECK(spelled_sources(DocumentFormat::html, "a <svg><g><text>b</text><path/></g></svg> c") ==
        Tokens{"a {b} c"});
}

TEST_CASE("tags of HTML that are not well nested stay in their places") {
  CHECK(spelled_sources(DocumentFormat::html, "a<b>b<i>c</b>d</i>e<a>f<div>g</div></a>") ==
        Tokens{"a", "b", "c", "d", "e", "f", "g"});
}

TEST_CASE("a page is read in the encoding that it declares, and then declares UTF-8") {
  CHECK(shouted_html("<html lang=en><meta charset=ISO-8859-1><p>caf\xe9 \x80") ==
        "<html lang=\"de\"><meta charset=\"utf-8\"><p>CAFé €");
  CHECK(shouted_html("<?xml version='1.0' encoding='koi8-r'?><meta http-equiv=Content-Type "
                     "content='text/html; charset=koi8-r'/>a\xd1") ==
        R"(<?xml version="1.0" encoding="UTF-8"?><meta http-equiv="Content-Type" )"
        R"(content="text/html; charset=utf-8" />Aя)");
  CHECK(shouted_html(encoded_as("UTF-16", "<p>café")) == "\uFEFF<p>CAFé");
  CHECK(shouted_html("<body>caf&eacute;") == "<body>CAF&#233;");
  CHECK_THAT(refusal_of(DocumentFormat::html, "<p>\ncaf\xe9"),
             ContainsSubstring("line 2: the text is not valid UTF-8"));
}

TEST_CASE("HTML that is nested too deeply is refused, but a long list without end tags is not") {
  CHECK_THAT(refusal_of(DocumentFormat::html, "\n" + repeated("<div>\n", 300)),
             ContainsSubstring("the nesting is deeper than the limit of 256"));
  CHECK(spelled_sources(DocumentFormat::html, repeated("<li><p><font>a", 300)).size() == 300);
}

TEST_CASE("whatever the translations are, a page keeps its elements") {
  const std::string sample = read_sample("sample.html");
  for (unsigned seed = 0; seed < 200; ++seed) {
    CHECK(skeleton_of_page(translate_with(DocumentFormat::html, sample,
                                          hostile_translator(seed))) == skeleton_of_page(sample));
  }
}

}  // namespace onmt::test::formats
