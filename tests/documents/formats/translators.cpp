#include "tests/documents/formats/translators.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <set>

#include "onmt/documents/formats/common/inlines.h"

namespace onmt::test::formats {
namespace {

using InlineKind = Inline::Kind;

// clang-format off
constexpr auto kHostileText = std::to_array<std::string_view>({
    " ", " ", " ", "  ", "Wort", "größer", "語", "😀", "a", "1", "1.", "2)", ".", "!", "\"", "'", "\\",
    "\\n", "\\N", "<", ">", "<b>", "</b>", "</p>", "<script>", "<!--", "-->", "--", "]]>", "<?", "&",
    "&amp;", "&#60;", "&copy", "*", "**", "_", "__", "`", "```", "~", "~~", "#", "# ", "- ", "+ ", "=",
    "---", "> ", "|", ":", ":-:", "[", "]", "(", ")", "[x]", "[ref]", "[^1]", "](u)", "![", "{", "}",
    "{\\an8}", "%", "%s", "%(n)d", "{0}", "http://a.example", "www.a.example", "msgstr", "NOTE",
    "00:00:01,000 --> 00:00:02,000", "\u00A0", "\u2028", "\uFFFF", "\uFEFF"});
// clang-format on

// NOLINTNEXTLINE(misc-no-recursion): once for each level of pairs.
Inlines shuffle_hostilely(const Inlines& source, std::size_t& at, std::mt19937& random) {
  std::vector<Inlines> parts;
  for (; at < source.size() && source[at].kind != InlineKind::close; ++at) {
    if (source[at].kind == InlineKind::text) continue;
    Inlines part{source[at]};
    if (source[at].kind == InlineKind::open) {
      std::ranges::copy(shuffle_hostilely(source, ++at, random), std::back_inserter(part));
      part.push_back(source[at]);
    }
    parts.push_back(std::move(part));
  }
  std::ranges::shuffle(parts, random);
  parts.emplace_back();
  Inlines target;
  for (const Inlines& part : parts) {
    for (auto count = random() % 6; count > 0; --count)
      append_text(target, kHostileText[random() % kHostileText.size()]);
    target.insert(target.end(), part.begin(), part.end());
  }
  return target;
}

bool keeps_segment_contract(const Segment& segment) {
  std::vector<std::size_t> opens;
  std::set<std::size_t> ids;
  bool follows_text = false;
  for (const Inline& piece : segment.source) {
    if (piece.kind == InlineKind::text) {
      if (follows_text || piece.text.empty()) return false;
    } else if (piece.kind == InlineKind::close) {
      if (opens.empty() || opens.back() != piece.id) return false;
      opens.pop_back();
    } else if (!ids.insert(piece.id).second) {
      return false;
    }
    if (piece.kind == InlineKind::open) opens.push_back(piece.id);
    follows_text = piece.kind == InlineKind::text;
  }
  return opens.empty() && !segment.place.empty() && (!segment.is_message || ids.empty());
}

Inlines read_spelled(std::string_view text, const Inlines& source) {
  const std::map<char, InlineKind> kinds{{'<', InlineKind::open},
                                         {'>', InlineKind::close},
                                         {'{', InlineKind::word},
                                         {'^', InlineKind::mark},
                                         {'|', InlineKind::line_break}};
  Inlines unused = source;
  Inlines target;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto kind = kinds.find(text[at]);
    if (kind == kinds.end()) {
      if (text[at] == '\\') ++at;
      append_text(target, text.substr(at, 1));
      continue;
    }
    const auto next = std::ranges::find(unused, kind->second, &Inline::kind);
    REQUIRE(next != unused.end());
    target.push_back(*next);
    unused.erase(next);
    if (text[at] == '{') at = text.find('}', at);
  }
  return target;
}

}  // namespace

Inlines copy_source(const Segment& segment) {
  return segment.source;
}

Inlines shout_source(const Segment& segment) {
  Inlines target = segment.source;
  for (Inline& piece : target) {
    for (char& byte : piece.text) {
      if (piece.kind == InlineKind::text && byte >= 'a' && byte <= 'z') byte -= 'a' - 'A';
    }
  }
  return target;
}

FakeTranslator answer_with(std::vector<std::string> targets) {
  return [targets = std::move(targets), next = std::size_t{0}](const Segment& segment) mutable {
    return read_spelled(targets.at(next++), segment.source);
  };
}

FakeTranslator hostile_translator(unsigned seed) {
  return [random = std::mt19937(seed)](const Segment& segment) mutable {
    std::size_t at = 0;
    return shuffle_hostilely(segment.source, at, random);
  };
}

std::string spelled(const Inlines& inlines) {
  std::string text;
  for (const Inline& piece : inlines) {
    const std::array<std::string, 6> signs{piece.text, "<", ">", "{" + piece.text + "}", "^", "|"};
    text += signs.at(static_cast<std::size_t>(piece.kind));
  }
  return text;
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

std::unique_ptr<Document> open_as(DocumentFormat format, std::string_view bytes) {
  auto document =
      open_document(format, {.bytes = std::string(bytes), .name = "file", .target_language = "de"});
  REQUIRE(std::ranges::all_of(document->segments, keeps_segment_contract));
  return document;
}

std::vector<std::string> spelled_sources(DocumentFormat format, std::string_view bytes) {
  const auto document = open_as(format, bytes);
  std::vector<std::string> sources;
  for (const Segment& segment : document->segments) sources.push_back(spelled(segment.source));
  return sources;
}

std::string refusal_of(DocumentFormat format, std::string_view bytes) {
  return error_of<DataError>([&] { open_as(format, bytes); });
}

std::string translate_with(Document& document, const FakeTranslator& translator) {
  for (Segment& segment : document.segments) segment.target = translator(segment);
  return document.render();
}

std::string translate_with(DocumentFormat format, std::string_view bytes,
                           const FakeTranslator& translator) {
  return translate_with(*open_as(format, bytes), translator);
}

// NOLINTNEXTLINE(misc-no-recursion)
std::string skeleton_of(const xmlNode* node, std::string_view ignored) {
  if (node->type != XML_ELEMENT_NODE) return is_text_node(node) ? "" : "<!>";
  Tokens parts;
  for (const xmlAttr* attribute = node->properties; attribute != nullptr;
       attribute = attribute->next) {
    const std::string name(from_xml(attribute->name));
    parts.push_back(name + "=" + (is_among(ignored, name) ? "" : attribute_of(node, name.c_str())) +
                    " ");
  }
  for (const xmlNode* child : children_of(node)) parts.push_back(skeleton_of(child, ignored));
  std::ranges::sort(parts);
  return fmt::format("{}({})", element_name(node), fmt::join(parts, ""));
}

std::string read_sample(std::string_view name) {
  return read_file(source_dir() / "tests/documents/samples" / name);
}

}  // namespace onmt::test::formats
