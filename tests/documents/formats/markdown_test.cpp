#include <algorithm>

#include "onmt/documents/formats/markdown/markdown_tree.h"
#include "tests/documents/formats/translators.h"

namespace onmt::test::formats {
namespace {

std::string shouted_markdown(std::string_view text) {
  return translate_with(DocumentFormat::markdown, text, shout_source);
}

std::string answered_markdown(std::string_view text, const Tokens& targets) {
  return translate_with(DocumentFormat::markdown, text, answer_with(targets));
}

// The sorted tags of the HTML that the library makes, without the attributes that are text.
Tokens tags_of_markdown(const std::string& text) {
  const MarkdownTree tree = parse_markdown(text);
  const std::unique_ptr<char, decltype(&std::free)> rendered(
      cmark_render_html(tree.get(), CMARK_OPT_UNSAFE, nullptr), std::free);
  const std::string html = replace_all(rendered.get(), "<br />", "<br>");
  Tokens tags;
  for (std::size_t at = 0; (at = html.find('<', at)) != std::string::npos; ++at) {
    const std::string tag = html.substr(at, html.find('>', at) - at);
    tags.push_back(tag.substr(0, std::min(tag.find(" alt="), tag.find(" title="))));
  }
  std::ranges::sort(tags);
  return tags;
}

}  // namespace

TEST_CASE("Markdown's prose is translated, and its code, addresses and front matter are not") {
  const std::string paragraph =
      "The <old man> reads <a <long> book> and the <news> every day.^ He runs {ls -l} at "
      "{https://example.org}.|Then he sleeps & dreams.";
  CHECK(spelled_sources(DocumentFormat::markdown, read_sample("sample.md")) ==
        Tokens{"A day in the <garden>", paragraph, "A good book",
               "{} The dog likes {Enter} and <cold water>.", "A small dog", "The second part",
               "The door is <open> closed. See {www.example.org} for more.", "Open the window.",
               "Close the door.", "Name", "Use", "The <red car> | the bus",
               "The house is <very> old.", "The book is new."});
}

TEST_CASE("Markdown keeps its own spelling of emphasis, links and blocks") {
  CHECK(
      shouted_markdown("> 1. __a__ *b* ``c`d`` [e](<f g> 'h') [i][J]  \r\n>    k\r\n\r\n[j]: l") ==
      "> 1. __A__ *B* ``c`d`` [E](<f g> 'H') [I][J]  \r\n>    K\r\n\r\n[j]: l");
  CHECK(shouted_markdown("## #a ##\nb\nc\n===\n[d]: e\ne") == "## \\#A ##\nB C\n===\n[d]: e\nE");
  CHECK(shouted_markdown("a\n1 a | a\n-|-\n| | a \\| `\\|` |") ==
        "A\n1 A | A\n-|-\n| | A \\| `\\|` |");
  CHECK(spelled_sources(DocumentFormat::markdown, "a|b|c\n-|-|-\nd\n\n#") ==
        Tokens{"a", "b", "c", "d"});
  CHECK(shouted_markdown("a &amp;amp; &foo; \\&copy; &copy;") == "A \\&AMP; \\&FOO; \\&COPY; ©");
}

TEST_CASE("a link whose text was its label still finds its address") {
  CHECK(answered_markdown("[Home]\n\n![Logo][]\n\n[home]: a\n[logo]: b", {"Start", "Zeichen"}) ==
        "[Start][Home]\n\n![Zeichen][Logo]\n\n[home]: a\n[logo]: b");
}

TEST_CASE("a translation never becomes Markdown") {
  CHECK(answered_markdown("a\n\nb\n\n# c",
                          {R"(1. *a* snake_case _b_ [c] \<d\> http://e.f)", "- x", "C #"}) ==
        R"(1\. \*a\* snake_case \_b\_ \[c\] \<d> http\://e.f)"
        "\n\n\\- x\n\n# C \\#");
  CHECK(answered_markdown("a [b](c)", {"ja!<x>"}) == "ja\\![x](c)");
}

TEST_CASE("an emphasis that Markdown's signs cannot make is written as HTML") {
  CHECK(answered_markdown("a **b**", {"x< y >z"}) == "x **y** z");
  CHECK(answered_markdown("a **b**", {"他说<“好”>了"}) == "他说<strong>“好”</strong>了");
  CHECK(answered_markdown("a http://b.c", {"{}x"}) == "<http://b.c>x");
}

TEST_CASE("a translation that would change Markdown's blocks is rejected") {
  const auto document = open_as(DocumentFormat::markdown, "[a]: b\nc\n\nd\n\ne <!-- f --> g");
  CHECK(translate_with(*document, answer_with({"(title)", "D", "^E"})) ==
        "[a]: b\nc\n\nD\n\ne <!-- f --> g");
  CHECK(document->segments[0].is_target_rejected);
  CHECK_FALSE(document->segments[1].is_target_rejected);
  CHECK(document->segments[2].is_target_rejected);
}

TEST_CASE("HTML within Markdown is translated as in a page") {
  CHECK(shouted_markdown(
            "> <p title=a>b\n> c</p>\n\n<div translate=no>\n\nd\n\n</div>\n\ne <img alt=f>") ==
        "> <p title=\"A\">B C</p>\n\n<div translate=no>\n\nd\n\n</div>\n\nE <img alt=\"F\">");
  CHECK(shouted_markdown("<img src=a>\nb") == "<img src=a>\nB");
}

TEST_CASE("Markdown that is nested too deeply, or whose tables would explode, is refused") {
  for (const std::string& text :
       {repeated(">", 100'000), repeated("*a ", 300) + repeated(" a*", 300)})
    CHECK_THAT(refusal_of(DocumentFormat::markdown, "\n" + text),
               ContainsSubstring("line 2: the nesting"));
  CHECK_THAT(refusal_of(DocumentFormat::markdown,
                        repeated("a|", 9000) + "\n" + repeated("-|", 9000) + repeated("\na", 9000)),
             ContainsSubstring("lack too many cells"));
}

TEST_CASE("whatever the translations are, Markdown gives the same elements") {
  const std::string sample = read_sample("sample.md");
  std::size_t written = 0;
  std::size_t all = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    const auto document = open_as(DocumentFormat::markdown, sample);
    const std::string result = translate_with(*document, hostile_translator(seed));
    CAPTURE(result);
    CHECK(tags_of_markdown(result) == tags_of_markdown(sample));
    written += static_cast<std::size_t>(
        std::ranges::count(document->segments, false, &Segment::is_target_rejected));
    all += document->segments.size();
  }
  CHECK(written > all / 2);
}

}  // namespace onmt::test::formats
