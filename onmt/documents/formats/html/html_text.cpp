#include "onmt/documents/formats/html/html_text.h"

#include <algorithm>

#include "onmt/documents/formats/common/inlines.h"

namespace onmt {

HtmlText::HtmlText(std::string_view html, const Context& context)
    : html_(html), tokens_(tokenize_html(html)), roles_(tokens_.size()) {
  assign_roles(context);
  for (std::size_t begin = 0; begin < tokens_.size();) {
    std::size_t end = begin;
    while (end < tokens_.size() && !roles_[end].is_boundary) ++end;
    add_run(begin, end, context);
    for (; begin <= end && begin < tokens_.size(); ++begin) add_attributes(begin, context);
  }
}

// A tag is part of a sentence only if its element is inline, and well nested between two
// boundaries. Every other tag is a boundary itself, and so stays where it is.
void HtmlText::assign_roles(const Context& context) {
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; at < tokens_.size(); ++at) {
    const HtmlToken& token = tokens_[at];
    const bool was_translating = context.scope.translates();
    Role& role = roles_[at];
    role = {.last = at, .translates = context.scope.pass(token)};
    if (context.scope.depth() > kMostDocumentDepth)
      context.source.refuse(context.to_source_offset(token.range.begin), explain_excess_depth());

    const bool is_start = token.kind == HtmlToken::Kind::start;
    if (token.kind == HtmlToken::Kind::end && !starts.empty() &&
        tokens_[starts.back()].text == token.text) {
      roles_[starts.back()].last = at;
      roles_[starts.back()].is_boundary = false;
      starts.pop_back();
      continue;
    }
    // Within an inline element that is left alone, such as <svg>, any element may occur.
    const bool is_in_word = !starts.empty() && !was_translating && !context.scope.translates();
    const bool is_in_sentence = was_translating && (!is_start || is_inline_element(token.text));
    if (token.kind == HtmlToken::Kind::end || !(is_in_word || is_in_sentence) ||
        (at == 0 && context.pins_first_tag)) {
      role.is_boundary = true;
      starts.clear();
    } else if (is_start && !is_empty_element(token)) {
      role.is_boundary = true;  // Until its end tag is found.
      starts.push_back(at);
    }
  }
}

Inline HtmlText::make_inline(std::size_t token) const {
  const HtmlToken& first = tokens_[token];
  const std::size_t last = roles_[token].last;
  Inline piece{.kind = Inline::Kind::mark, .id = token};
  if (first.text == "br") {
    piece.kind = Inline::Kind::line_break;
  } else if (forbids_translation(first) || is_among("img input ruby", first.text)) {
    Inlines seen;
    for (std::size_t at = token; at < last; ++at) {
      if (tokens_[at].kind == HtmlToken::Kind::text) append_collapsed(seen, tokens_[at].text);
    }
    piece = {.kind = Inline::Kind::word, .text = plain_text(seen), .id = token};
  } else if (last > token + 1) {
    piece.kind = Inline::Kind::open;
  }
  return piece;
}

void HtmlText::add_run(std::size_t begin, std::size_t end, const Context& context) {
  Inlines inlines;
  std::vector<std::size_t> firsts;  // The first token of each inline.
  std::vector<std::size_t> opens;
  for (std::size_t at = begin; at < end; ++at) {
    const std::size_t first = at;
    if (tokens_[at].kind == HtmlToken::Kind::text) {
      if (!roles_[at].translates) return;
      append_collapsed(inlines, tokens_[at].text);
    } else if (!opens.empty() && roles_[opens.back()].last == at) {
      inlines.push_back({.kind = Inline::Kind::close, .id = opens.back()});
      opens.pop_back();
    } else {
      inlines.push_back(make_inline(at));
      if (inlines.back().kind == Inline::Kind::open) {
        opens.push_back(at);
      } else {
        at = roles_[at].last;
      }
    }
    firsts.resize(inlines.size(), first);
  }
  if (!has_visible_text(inlines)) return;
  const InlineSpan core = find_core(inlines);
  add_unit({.first = firsts[core.first], .last = roles_[firsts[core.last - 1]].last},
           trimmed_part(inlines, core), context);
}

void HtmlText::add_attributes(std::size_t token, const Context& context) {
  if (!roles_[token].translates) return;
  for (const auto& [name, value] : tokens_[token].attributes) {
    if (!is_text_attribute(tokens_[token], name) || !has_visible_text(value)) continue;
    add_unit({.first = token, .last = token, .attribute = name}, {{.text = value}}, context);
  }
}

void HtmlText::add_unit(Unit unit, Inlines source, const Context& context) {
  unit.segment = context.segments.size();
  context.segments.push_back(
      {.source = std::move(source),
       .place = context.source.place_of(context.to_source_offset(range_of(unit).begin))});
  units_.push_back(std::move(unit));
}

TextRange HtmlText::range_of(const Unit& unit) const {
  return trim_range(html_, {tokens_[unit.first].range.begin, tokens_[unit.last].range.end});
}

void HtmlText::set_attribute(std::size_t token, std::string_view name, std::string value) {
  std::vector<HtmlAttribute>& attributes = tokens_[token].attributes;
  auto found = std::ranges::find(attributes, name, &HtmlAttribute::name);
  if (found == attributes.end()) found = attributes.insert(found, {.name = std::string(name)});
  found->value = std::move(value);
  roles_[token].is_rewritten = true;
}

bool HtmlText::take_targets(std::vector<Segment>& segments) {
  bool has_any = false;
  for (Unit& unit : units_) {
    auto target = changed_target(segments[unit.segment]);
    if (!target) continue;
    has_any = true;
    if (unit.attribute.empty()) {
      unit.target = std::move(target);
    } else {
      set_attribute(unit.first, unit.attribute, plain_text(*target));
    }
  }
  return has_any;
}

std::string HtmlText::write_tokens(std::size_t first, std::size_t last) const {
  std::string html;
  for (std::size_t at = first; at <= last; ++at) {
    const TextRange range = tokens_[at].kind == HtmlToken::Kind::text
                                ? tokens_[at].range
                                : range_of({.first = at, .last = at});
    html += roles_[at].is_rewritten
                ? write_start_tag(tokens_[at])
                : std::string(html_.substr(range.begin, range.end - range.begin));
  }
  return html;
}

std::string HtmlText::write_target(const Inlines& target) const {
  std::string html;
  for (const Inline& piece : target) {
    if (piece.kind == Inline::Kind::text) {
      html += escape_html(piece.text);
      continue;
    }
    const std::size_t last = roles_.at(piece.id).last;
    html += write_tokens(piece.kind == Inline::Kind::close ? last : piece.id,
                         piece.kind == Inline::Kind::open ? piece.id : last);
  }
  return std::string(trim_blanks(html));
}

std::vector<TextEdit> HtmlText::edits() const {
  std::vector<TextEdit> edits;
  std::vector<bool> is_written(tokens_.size());
  for (const Unit& unit : units_) {
    if (!unit.target) continue;
    edits.push_back({range_of(unit), write_target(*unit.target)});
    for (std::size_t at = unit.first; at <= unit.last; ++at) is_written[at] = true;
  }
  for (std::size_t at = 0; at < tokens_.size(); ++at) {
    if (roles_[at].is_rewritten && !is_written[at])
      edits.push_back({range_of({.first = at, .last = at}), write_start_tag(tokens_[at])});
  }
  return edits;
}

}  // namespace onmt
