#include "onmt/documents/formats/html/html_tokens.h"

#include <fmt/format.h>
#include <libxml/HTMLparser.h>

#include <algorithm>
#include <new>

#include "data/base/text.h"
#include "onmt/documents/formats/xml/xml_tree.h"

namespace onmt {
namespace {

struct HtmlTokenizer {
  std::string_view html;
  htmlParserCtxt* parser = nullptr;
  std::vector<HtmlToken> tokens;

  // The token reaches to where the library now stands.
  HtmlToken& add(HtmlToken::Kind kind) {
    const xmlParserInput& input = *parser->input;
    const std::size_t begin = tokens.empty() ? 0 : tokens.back().range.end;
    const bool continues =
        !tokens.empty() && tokens.back().kind == kind && kind == HtmlToken::Kind::text;
    if (!continues) tokens.push_back({.kind = kind, .range = {begin, begin}});
    tokens.back().range.end = std::clamp<std::size_t>(
        input.consumed + static_cast<std::size_t>(input.cur - input.base), begin, html.size());
    return tokens.back();
  }

  static void on_start(void* self, const xmlChar* name, const xmlChar** attributes) {
    auto& tokenizer = *static_cast<HtmlTokenizer*>(self);
    HtmlToken& tag = tokenizer.add(HtmlToken::Kind::start);
    tag.text = from_xml(name);
    for (; attributes != nullptr && attributes[0] != nullptr; attributes += 2)
      tag.attributes.push_back(
          {std::string(from_xml(attributes[0])), std::string(from_xml(attributes[1]))});
    // The library reports a start tag before it has read its end.
    tag.closes_itself = tokenizer.html.substr(tag.range.end).starts_with("/>");
    tag.range.end = std::min(tag.range.end + (tag.closes_itself ? 2 : 1), tokenizer.html.size());
  }

  static void on_end(void* self, const xmlChar* name) {
    static_cast<HtmlTokenizer*>(self)->add(HtmlToken::Kind::end).text = from_xml(name);
  }

  static void on_text(void* self, const xmlChar* text, int size) {
    auto& tokenizer = *static_cast<HtmlTokenizer*>(self);
    const std::string_view added(reinterpret_cast<const char*>(text),
                                 static_cast<std::size_t>(size));
    HtmlToken& token = tokenizer.add(HtmlToken::Kind::text);
    token.text += added;
    // It reports a "<" that starts no tag before it has read it.
    if (added == "<" && tokenizer.html.substr(token.range.end) == "<") ++token.range.end;
  }

  template <class... Unused>
  static void on_other(void* self, Unused... /*unused*/) {
    static_cast<HtmlTokenizer*>(self)->add(HtmlToken::Kind::other);
  }
};

}  // namespace

std::string_view HtmlToken::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &HtmlAttribute::name);
  return found == attributes.end() ? std::string_view() : found->value;
}

std::vector<HtmlToken> tokenize_html(std::string_view html) {
  htmlSAXHandler handler{};
  handler.startElement = HtmlTokenizer::on_start;
  handler.endElement = HtmlTokenizer::on_end;
  handler.characters = HtmlTokenizer::on_text;
  handler.cdataBlock = HtmlTokenizer::on_other;
  handler.comment = HtmlTokenizer::on_other;
  handler.internalSubset = HtmlTokenizer::on_other;
  HtmlTokenizer tokenizer{.html = html};
  const std::unique_ptr<htmlParserCtxt, decltype(&htmlFreeParserCtxt)> parser(
      htmlNewSAXParserCtxt(&handler, &tokenizer), htmlFreeParserCtxt);
  if (!parser) throw std::bad_alloc();
  tokenizer.parser = parser.get();
  // Without HUGE it would stop at an image of 10 MB in an attribute. HTML has no entities to
  // expand.
  htmlCtxtReadMemory(parser.get(), html.data(), static_cast<int>(html.size()), nullptr, "UTF-8",
                     HTML_PARSE_HTML5 | HTML_PARSE_IGNORE_ENC | HTML_PARSE_HUGE |
                         HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING);
  return std::move(tokenizer.tokens);
}

std::string escape_html(std::string_view text) {
  std::string escaped = replace_all(text, "&", "&amp;");
  escaped = replace_all(replace_all(escaped, "<", "&lt;"), ">", "&gt;");
  return replace_all(escaped, "\u00A0", "&nbsp;");
}

std::string write_start_tag(const HtmlToken& tag) {
  std::string html = "<" + tag.text;
  for (const auto& [name, value] : tag.attributes) {
    html +=
        fmt::format(" {}=\"{}\"", name,
                    replace_all(replace_all(escape_html(value), "\"", "&quot;"), "\n", "&#10;"));
  }
  return html + (tag.closes_itself ? " />" : ">");
}

}  // namespace onmt
