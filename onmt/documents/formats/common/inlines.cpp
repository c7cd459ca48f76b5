#include "onmt/documents/formats/common/inlines.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <unordered_set>

#include "data/base/text.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

bool is_visible_text(const Inline& piece) {
  return piece.kind == Inline::Kind::text && has_visible_text(piece.text);
}

bool is_readable(const Inline& piece) {
  return piece.kind == Inline::Kind::word || is_visible_text(piece);
}

}  // namespace

std::string_view trim_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

TextRange trim_range(std::string_view text, TextRange range) {
  const std::string_view kept = trim_blanks(text.substr(range.begin, range.end - range.begin));
  const auto begin = static_cast<std::size_t>(kept.data() - text.data());
  return {begin, begin + kept.size()};
}

UChar32 last_character(std::string_view text) {
  if (text.empty()) return 0;
  std::size_t start = text.size() - 1;
  while (start > 0 && U8_IS_TRAIL(text[start])) --start;
  text.remove_prefix(start);
  return take_character(text).code;
}

bool is_among(std::string_view names, std::string_view name) {
  bool is_found = false;
  for_each_token(names, [&](std::string_view listed) { is_found |= listed == name; });
  return is_found;
}

bool has_visible_text(std::string_view text) {
  while (!text.empty()) {
    if (u_isUWhiteSpace(take_character(text).code) == 0) return true;
  }
  return false;
}

bool has_visible_text(const Inlines& inlines) {
  return std::ranges::any_of(inlines, is_visible_text);
}

std::string plain_text(const Inlines& inlines) {
  std::string text;
  for (const Inline& piece : inlines) text += piece.text;
  return text;
}

void append_collapsed(Inlines& inlines, std::string_view text) {
  bool follows_space = !inlines.empty() && inlines.back().kind == Inline::Kind::text &&
                       inlines.back().text.ends_with(' ');
  std::string collapsed;
  for (const char byte : text) {
    const bool is_blank = kBlanks.find(byte) != std::string_view::npos;
    if (!is_blank || !follows_space) collapsed += is_blank ? ' ' : byte;
    follows_space = is_blank;
  }
  append_text(inlines, collapsed);
}

Segment text_segment(std::string_view text, std::string place) {
  Segment segment{.place = std::move(place)};
  append_text(segment.source, text);
  return segment;
}

InlineSpan find_core(const Inlines& inlines) {
  const auto first = std::ranges::find_if(inlines, is_readable);
  if (first == inlines.end()) return {};
  const auto last = std::ranges::find_if(inlines.rbegin(), inlines.rend(), is_readable).base();
  const InlineSpan readable{static_cast<std::size_t>(first - inlines.begin()),
                            static_cast<std::size_t>(last - inlines.begin())};
  // A pair with only one end among the readable inlines must come in whole.
  InlineSpan core = readable;
  std::vector<std::size_t> opens;
  for (std::size_t at = 0; at < inlines.size(); ++at) {
    if (inlines[at].kind == Inline::Kind::open) opens.push_back(at);
    if (inlines[at].kind != Inline::Kind::close) continue;
    const std::size_t open = opens.back();
    opens.pop_back();
    if (at > readable.first && at < readable.last) core.first = std::min(core.first, open);
    if (open > readable.first && open < readable.last) core.last = std::max(core.last, at + 1);
  }
  return core;
}

Inlines trimmed_part(const Inlines& inlines, InlineSpan span) {
  Inlines part;
  for (std::size_t at = span.first; at < span.last; ++at) {
    if (inlines[at].kind != Inline::Kind::text) {
      part.push_back(inlines[at]);
      continue;
    }
    std::string_view text = inlines[at].text;
    if (at + 1 == span.last) text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
    if (at == span.first)
      text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
    append_text(part, text);
  }
  return part;
}

Inlines replace_part(const Inlines& inlines, InlineSpan span, const Inlines& part) {
  Inlines whole;
  const auto append = [&](std::span<const Inline> pieces) {
    for (const Inline& piece : pieces) {
      if (piece.kind == Inline::Kind::text) {
        append_text(whole, piece.text);
      } else {
        whole.push_back(piece);
      }
    }
  };
  const Inline& first = inlines.at(span.first);
  const Inline& last = inlines.at(span.last - 1);
  append(std::span(inlines).first(span.first));
  if (first.kind == Inline::Kind::text)
    append_text(whole, first.text.substr(0, first.text.find_first_not_of(kBlanks)));
  append(part);
  if (last.kind == Inline::Kind::text)
    append_text(whole, last.text.substr(last.text.find_last_not_of(kBlanks) + 1));
  append(std::span(inlines).subspan(span.last));
  return whole;
}

std::optional<Inlines> usable_target(Segment& segment) {
  if (!segment.target) return std::nullopt;
  Inlines target;
  for (const Inline& piece : *segment.target) {
    if (piece.kind == Inline::Kind::text) {
      append_text(target, replace_all(replace_all(piece.text, "\uFFFE", ""), "\uFFFF", ""));
    } else {
      target.push_back(piece);
    }
  }
  if (std::ranges::any_of(target, is_readable)) return target;
  segment.is_target_rejected = true;
  return std::nullopt;
}

std::optional<Inlines> changed_target(Segment& segment) {
  return segment.target == segment.source ? std::nullopt : usable_target(segment);
}

std::vector<std::size_t> ids_of(const Inlines& inlines, Inline::Kind kind) {
  std::vector<std::size_t> ids;
  for (const Inline& piece : inlines) {
    if (piece.kind == kind) ids.push_back(piece.id);
  }
  return ids;
}

void restore_order(Inlines& target, std::span<const std::size_t> ids) {
  const std::unordered_set<std::size_t> is_ordered(ids.begin(), ids.end());
  auto next = ids.begin();
  for (Inline& piece : target) {
    if (piece.kind != Inline::Kind::text && is_ordered.contains(piece.id)) piece.id = *next++;
  }
}

}  // namespace onmt
