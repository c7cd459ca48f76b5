#include "onmt/serve/api/xml_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "onmt/serve/api/call.h"

namespace onmt {
namespace {

// Parsers give no exact places in a fragment, and the reply must keep the request's spelling.
struct XmlPart {
  enum class Kind : std::uint8_t { text, start, end, empty, section, note };

  Kind kind = Kind::text;
  std::string_view bytes;
  std::size_t partner = 0;  // The end of a start.
  bool has_text = false;    // A start's element has some directly within it.

  [[nodiscard]] std::string name() const {
    const std::string_view rest = bytes.substr(kind == Kind::end ? 2 : 1);
    return std::string(rest.substr(0, rest.find_first_of(" \t\r\n/>")));
  }
};

XmlPart first_xml_part(std::string_view xml) {
  using enum XmlPart::Kind;
  if (!xml.starts_with('<')) return {text, xml.substr(0, xml.find('<'))};
  const auto up_to = [&](std::size_t at, std::size_t length) {
    if (at == std::string::npos) throw HttpError(400, "the XML has a < that nothing closes");
    return xml.substr(0, at + length);
  };
  if (xml.starts_with("<![CDATA[")) return {section, up_to(xml.find("]]>"), 3)};
  if (xml.starts_with("<!--")) return {note, up_to(xml.find("-->"), 3)};
  if (xml.starts_with("<?")) return {note, up_to(xml.find("?>"), 2)};
  std::size_t at = xml.find_first_of("\"'>");
  while (at != std::string::npos && xml[at] != '>')
    at = xml.find_first_of("\"'>", up_to(xml.find(xml[at], at + 1), 1).size());
  const std::string_view tag = up_to(at, 1);
  if (tag.starts_with("<!")) return {note, tag};
  if (tag.starts_with("</")) return {end, tag};
  return {tag.ends_with("/>") ? empty : start, tag};
}

// The first part stands for an element around the whole.
std::vector<XmlPart> xml_parts(std::string_view xml) {
  std::vector<XmlPart> parts(1);
  std::vector<std::size_t> open{0};
  while (!xml.empty()) {
    const XmlPart part = first_xml_part(xml);
    xml.remove_prefix(part.bytes.size());
    XmlPart& parent = parts[open.back()];
    if (part.kind == XmlPart::Kind::text &&
        part.bytes.find_first_not_of(" \t\r\n") != std::string::npos)
      parent.has_text = true;
    if (part.kind == XmlPart::Kind::end) {
      if (open.size() == 1 || parent.name() != part.name())
        throw HttpError(
            400, fmt::format("the XML closes {:.40}, which is not the open element", part.name()));
      parent.partner = parts.size();
      open.pop_back();
    }
    if (part.kind == XmlPart::Kind::start) open.push_back(parts.size());
    parts.push_back(part);
  }
  if (open.size() > 1)
    throw HttpError(400, fmt::format("the XML does not close {:.40}", parts[open.back()].name()));
  return parts;
}

}  // namespace

Inlines xml_inlines(std::string_view xml, const Tokens& ignored) {
  using Kind = XmlPart::Kind;
  const std::vector<XmlPart> parts = xml_parts(xml);
  Inlines inlines;
  const auto add = [&](Inline::Kind kind, const XmlPart& first, const XmlPart& last) {
    inlines.push_back({kind, std::string(first.bytes.begin(), last.bytes.end()), inlines.size()});
  };
  std::size_t text_end =
      parts[0].has_text ? parts.size() : 0;  // The tags before it are among text.
  for (std::size_t index = 1; index < parts.size(); ++index) {
    const XmlPart& part = parts[index];
    const bool is_element = part.kind == Kind::start || part.kind == Kind::empty;
    if (part.kind == Kind::section ||
        (is_element && std::ranges::count(ignored, part.name()) > 0)) {
      index = std::max(index, part.partner);
      add(Inline::Kind::word, part, parts[index]);
    } else if (part.kind == Kind::text || (part.kind != Kind::note && index < text_end)) {
      append_text(inlines, part.bytes);
    } else {
      add(Inline::Kind::line_break, part, part);
      if (part.has_text) text_end = part.partner;
    }
  }
  return inlines;
}

}  // namespace onmt
