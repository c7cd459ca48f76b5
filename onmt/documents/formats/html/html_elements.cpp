#include "onmt/documents/formats/html/html_elements.h"

#include <algorithm>
#include <array>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

constexpr std::string_view kInlineElements =
    "a abbr acronym b bdi bdo big br cite code data del dfn em font i img input ins kbd mark math "
    "nobr q ruby s samp small span strike strong sub sup svg time tt u var wbr";
constexpr std::string_view kVoidElements =
    "area base basefont br col embed frame hr img input link meta param source track wbr";
// The content of the last five is raw text, in which nothing can be escaped.
constexpr std::string_view kCodeElements =
    "code kbd listing math pre samp script style svg textarea tt var iframe noembed noframes "
    "plaintext xmp";

// An element whose end tag may be left out ends at the start of these others.
struct ImpliedEnd {
  std::string_view elements;
  std::string_view ended_by;
};

constexpr std::array kImpliedEnds{
    ImpliedEnd{
        "p",
        "address article aside blockquote dd details div dl dt fieldset figure footer form h1 "
        "h2 h3 h4 h5 h6 header hr li main menu nav ol p pre section table tbody td tfoot th "
        "tr ul"},
    ImpliedEnd{"li", "li"},
    ImpliedEnd{"dd dt", "dd dt"},
    ImpliedEnd{"rp rt", "rp rt"},
    ImpliedEnd{"option", "optgroup option"},
    ImpliedEnd{"optgroup", "optgroup"},
    ImpliedEnd{"caption colgroup td th", "tbody td tfoot th thead tr"},
    ImpliedEnd{"tr", "tbody tfoot tr"},
    ImpliedEnd{"tbody thead", "tbody tfoot"},
    ImpliedEnd{"head", "body"},
};

bool is_marked_untranslatable(const HtmlToken& start) {
  return ascii_lower_case(start.attribute("translate")) == "no" ||
         is_among(start.attribute("class"), "notranslate");
}

}  // namespace

bool is_inline_element(std::string_view name) {
  return is_among(kInlineElements, name);
}

bool is_empty_element(const HtmlToken& start) {
  return start.closes_itself || is_among(kVoidElements, start.text);
}

bool forbids_translation(const HtmlToken& start) {
  return is_among(kCodeElements, start.text) || is_marked_untranslatable(start);
}

bool is_text_attribute(const HtmlToken& start, std::string_view name) {
  if (name == "value")
    return start.text == "input" && is_among("button reset submit", start.attribute("type"));
  if (name == "content") return start.text == "meta" && start.attribute("name") == "description";
  if (name == "label") return is_among("optgroup option track", start.text);
  // The title of a style sheet is a key by which a set of them is chosen.
  return is_among("alt aria-label placeholder title", name) && !is_among("link style", start.text);
}

void HtmlScope::close_implied_by(std::string_view name) {
  // Inline elements that were left open end with their block.
  for (std::size_t at = open_.size(); at-- > 0;) {
    if (is_inline_element(open_[at].name)) continue;
    const bool ends = std::ranges::any_of(kImpliedEnds, [&](const ImpliedEnd& rule) {
      return is_among(rule.elements, open_[at].name) && is_among(rule.ended_by, name);
    });
    if (!ends) return;
    open_.resize(at);
  }
}

bool HtmlScope::pass(const HtmlToken& token) {
  if (token.kind == HtmlToken::Kind::end) {
    const auto found =
        std::ranges::find(open_.rbegin(), open_.rend(), token.text, &OpenElement::name);
    if (found != open_.rend()) open_.erase(found.base() - 1, open_.end());
  }
  if (token.kind != HtmlToken::Kind::start) return translates();

  // Old pages leave their anchors open, and a browser ends each at the next.
  if (token.text == "a" && !open_.empty() && open_.back().name == "a") open_.pop_back();
  if (!is_inline_element(token.text)) close_implied_by(token.text);
  const bool is_allowed = ascii_lower_case(token.attribute("translate")) == "yes" ||
                          (translates() && !is_marked_untranslatable(token));
  if (!is_empty_element(token))
    open_.push_back({.name = token.text, .translates = is_allowed && !forbids_translation(token)});
  return is_allowed;
}

}  // namespace onmt
