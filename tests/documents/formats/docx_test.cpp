#include "data/input/unpacker_process.h"
#include "onmt/documents/formats/word/package_frames.h"
#include "tests/documents/formats/translators.h"

#ifdef ONMT_WITH_UNPACKERS
namespace onmt::test::formats {
namespace {

std::string sample_docx() {
  return read_file(build_dir() / "tests/sample.docx");
}

// Through libarchive, whereas the product uses libzip.
std::string docx_member(const std::string& docx, const std::string& name) {
  const ScratchFolder folder;
  write_file("a.zip", docx);
  const NamedSource member = open_source("a.zip/" + name);
  std::string content;
  std::string part(4096, '\0');
  while (const std::size_t count = member.bytes->read_some(part)) content.append(part, 0, count);
  return content;
}

std::string docx_with(const std::string& name, const std::string& content) {
  std::string frames;
  for (const std::string& frame : {sample_docx(), name, content}) append_frame(frames, frame);
  return run_unpacker("unpack-package", {"replace"}, frames, "sample");
}

std::string docx_with_body(std::string_view body) {
  return docx_with(
      "word/document.xml",
      fmt::format(R"(<document xmlns="{0}" xmlns:w="{0}"><body>{1}</body></document>)",
                  "http://schemas.openxmlformats.org/wordprocessingml/2006/main", body));
}

// The body's segments come before the four of the sample's other members.
std::string translated_body(std::string_view body, Tokens targets) {
  targets.insert(targets.end(), {"a", "{}", "b", "c"});
  const auto document = open_document(DocumentFormat::docx, {.bytes = docx_with_body(body)});
  std::string xml =
      docx_member(translate_with(*document, answer_with(targets)), "word/document.xml");
  // The namespace has two names there, and the library may write either.
  xml = replace_all(replace_all(xml, "<w:", "<"), "</w:", "</");
  const std::size_t begin = xml.find("<body>") + 6;
  return replace_all(xml.substr(begin, xml.find("</body>") - begin), " xml:space=\"preserve\"", "");
}

}  // namespace

TEST_CASE("a .docx gives its body, header, footer, notes and comments, with formats as pairs") {
  CHECK(spelled_sources(DocumentFormat::docx, sample_docx()) ==
        Tokens{"A day in the garden",
               "The <old man> reads <a long book>^ every day.|Then he sleeps.",
               "The water is ^cold^^ in <the lake>.", "The cat & the dog", "The small house",
               "Page {1} of the book", "The book is new.", "Is this true?"});
  CHECK(translate_with(DocumentFormat::docx, sample_docx(), copy_source) == sample_docx());
}

TEST_CASE("a translated .docx keeps its other members, and marks the new text's language") {
  const std::string docx = translate_with(DocumentFormat::docx, sample_docx(), shout_source);
  for (const char* name : {"[Content_Types].xml", "_rels/.rels", "word/_rels/document.xml.rels"})
    CHECK(docx_member(docx, name) == read_sample(std::string("docx/") + name));
  CHECK_THAT(docx_member(docx, "word/document.xml"),
             ContainsSubstring(R"(<w:r><w:rPr><w:b/><w:lang w:val="de"/></w:rPr>)"
                               R"(<w:t xml:space="preserve">OLD MAN</w:t></w:r>)"));
  CHECK_THAT(docx_member(docx, "word/comments.xml"), ContainsSubstring(">IS THIS TRUE?<"));
}

TEST_CASE("formats, links and fields of a .docx follow their words") {
  CHECK(translated_body(
            "<p><pPr/><r><t>plain text </t></r><hyperlink><r><rPr><i/></rPr><t>link</t></r>"
            "</hyperlink><fldSimple><r><t>1</t></r></fldSimple></p>",
            {"{}<\\<w:p\\>> &"}) ==
        "<p><pPr/><fldSimple><r><t>1</t></r></fldSimple><hyperlink><r><rPr><i/></rPr>"
        "<t>&lt;w:p&gt;</t></r></hyperlink><r><t> &amp;</t></r></p>");
}

TEST_CASE(
    "a text box is translated, deleted text is not, and a field over paragraphs stays whole") {
  const auto body = [](const char* a, const char* b, const char* c) {
    return fmt::format(
        R"(<p><r><fldChar w:fldCharType="begin"/></r><r><instrText>TOC</instrText></r>)"
        R"(<r><fldChar w:fldCharType="separate"/></r><r><t>{}</t></r></p>)"
        R"(<p><r><fldChar w:fldCharType="end"/></r><del><r><delText>x</delText></r></del>)"
        R"(<r><t>{}</t></r><r><pict><txbxContent><p><r><t>{}</t></r></p></txbxContent></pict></r></p>)",
        a, b, c);
  };
  CHECK(translated_body(body("a", "b", "c"), {"A", "B{}", "C"}) == body("A", "B", "C"));
}

TEST_CASE("the memory that a .docx asks for goes by its unpacked text") {
  const std::string body = repeated("<p><r><t>a</t></r></p>", 50'000);
  const std::string docx = docx_with_body(body);
  REQUIRE(docx.size() < body.size() / 50);
  CHECK(document_memory_bound(DocumentFormat::docx, {.bytes = docx}) > 100 * body.size());
}

TEST_CASE("a .docx that is damaged, too large or something else is refused") {
  CHECK_THAT(refusal_of(DocumentFormat::docx, "plain text"), ContainsSubstring("not a zip file"));
  CHECK_THAT(refusal_of(DocumentFormat::docx, docx_with_body("\n<p>")),
             ContainsSubstring("file/word/document.xml, line 2: not well-formed XML"));
  CHECK_THAT(refusal_of(DocumentFormat::docx, docx_with("[Content_Types].xml", "<Types/>")),
             ContainsSubstring("not a Word document"));
  CHECK_THAT(refusal_of(DocumentFormat::docx,
                        docx_with("_rels/.rels", std::string(kMostDocumentBytes, ' '))),
             ContainsSubstring("unpacks to more than the limit of 64 MiB"));
  CHECK_THAT(refusal_of(DocumentFormat::docx,
                        docx_with_body("<p><r><rPr>" + repeated("<b/>", 9000) + "</rPr>" +
                                       repeated("<t>a</t>", 9000) + "</r></p>")),
             ContainsSubstring("too large to be copied"));
  std::string damaged = sample_docx();
  damaged[damaged.find("word/document.xml") + 150] ^= 1;
  CHECK_THAT(refusal_of(DocumentFormat::docx, damaged),
             ContainsSubstring("word/document.xml is damaged"));
}

TEST_CASE("whatever the translations are, a .docx keeps its links, fields and ranges in order") {
  const auto signs_of = [](const std::string& docx) {
    const XmlTree tree = read_xml(docx_member(docx, "word/document.xml"), "result");
    const xmlNode* root = xmlDocGetRootElement(tree.get());
    Tokens signs;
    for (const char* names :
         {"fldChar instrText", "bookmarkStart bookmarkEnd commentRangeStart commentRangeEnd",
          "hyperlink", "footnoteReference", "br", "p"}) {
      for (const xmlNode* node : find_elements(root, names)) {
        signs.push_back(fmt::format("{}/{} {}{}", element_name(node->parent), element_name(node),
                                    attribute_of(node, "id"), attribute_of(node, "fldCharType")));
      }
    }
    return signs;
  };
  const std::string sample = sample_docx();
  const Tokens expected = signs_of(sample);
  for (unsigned seed = 0; seed < 25; ++seed)
    CHECK(signs_of(translate_with(DocumentFormat::docx, sample, hostile_translator(seed))) ==
          expected);
}

}  // namespace onmt::test::formats
#endif
