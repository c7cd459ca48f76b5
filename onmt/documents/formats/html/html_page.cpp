#include "onmt/documents/formats/html/html_page.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/text.h"
#include "data/base/unicode.h"
#include "data/input/encoding.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/html/html_text.h"

namespace onmt {
namespace {

// In lower case. Empty unless the token is a <meta> that declares one.
std::string charset_of_meta(const HtmlToken& token) {
  if (token.kind != HtmlToken::Kind::start || token.text != "meta") return "";
  if (ascii_lower_case(token.attribute("http-equiv")) != "content-type")
    return ascii_lower_case(trim_blanks(token.attribute("charset")));
  constexpr std::string_view kKey = "charset=";
  const std::string content = ascii_lower_case(token.attribute("content"));
  const std::size_t key = content.find(kKey);
  return key == std::string::npos ? ""
                                  : std::string(trim_blanks(content.substr(key + kKey.size())));
}

// Browsers read Latin-1 as Windows-1252, and ignore a declaration of UTF-16 that is itself ASCII.
std::string declared_html_encoding(std::string_view bytes) {
  for (const HtmlToken& token : tokenize_html(repair_utf8(bytes.substr(0, kSampleBytes)))) {
    const std::string charset = charset_of_meta(token);
    if (is_among("ascii iso-8859-1 latin1 us-ascii", charset)) return "windows-1252";
    if (is_known_encoding(charset)) return charset.starts_with("utf") ? "" : charset;
  }
  return "";
}

bool is_all_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

std::string with_numeric_references(std::string_view html) {
  std::string ascii;
  while (!html.empty()) {
    const Character next = take_character(html);
    ascii += next.code < 0x80 ? std::string(next.bytes) : fmt::format("&#{};", next.code);
  }
  return ascii;
}

class HtmlPage final : public Document {
 public:
  explicit HtmlPage(const DocumentSource& source)
      : source_(source, declared_html_encoding(source.bytes)),
        text_(source_.text(), {.source = source_,
                               .to_source_offset = std::identity(),
                               .scope = scope_,
                               .segments = segments}),
        language_(replace_all(source.target_language, "_", "-")) {}

  std::string render() override {
    if (!text_.take_targets(segments)) return source_.edited({});
    bool is_page = false;
    bool declares_encoding = source_.has_byte_order_mark();
    for (std::size_t at = 0; at < text_.tokens().size(); ++at) {
      const HtmlToken& token = text_.tokens()[at];
      if (token.kind != HtmlToken::Kind::start) continue;
      is_page |= is_among("html head title body", token.text);
      if (is_among("html body", token.text)) declare_language(at);
      declares_encoding |= declare_utf8(at);
    }
    std::vector<TextEdit> edits = text_.edits();
    // A browser has to guess the encoding of such a page, which is harmless while it is ASCII.
    if (is_page && !declares_encoding && is_all_ascii(source_.text())) {
      for (TextEdit& edit : edits) edit.replacement = with_numeric_references(edit.replacement);
    }
    const std::string_view start = source_.text().substr(0, source_.text().find('>'));
    if (start.starts_with("<?xml ") && start.find("encoding") != std::string_view::npos &&
        ascii_lower_case(start).find("utf-8") == std::string::npos)
      edits.push_back({{0, start.size()}, R"(<?xml version="1.0" encoding="UTF-8"?)"});
    return source_.edited(std::move(edits));
  }

 private:
  void declare_language(std::size_t token) {
    for (const char* name : {"lang", "xml:lang"}) {
      if (!language_.empty() && !text_.tokens()[token].attribute(name).empty())
        text_.set_attribute(token, name, language_);
    }
  }

  // Returns whether the token declares an encoding.
  bool declare_utf8(std::size_t token) {
    const std::string charset = charset_of_meta(text_.tokens()[token]);
    if (charset.empty() || charset == "utf-8") return !charset.empty();
    if (text_.tokens()[token].attribute("charset").empty()) {
      text_.set_attribute(token, "content", "text/html; charset=utf-8");
    } else {
      text_.set_attribute(token, "charset", "utf-8");
    }
    return true;
  }

  SourceText source_;
  HtmlScope scope_;
  HtmlText text_;
  std::string language_;
};

}  // namespace

std::unique_ptr<Document> open_html_page(const DocumentSource& source) {
  return std::make_unique<HtmlPage>(source);
}

}  // namespace onmt
