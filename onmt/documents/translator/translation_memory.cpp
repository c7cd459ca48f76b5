#include "onmt/documents/translator/translation_memory.h"

#include <algorithm>
#include <ranges>

#include "data/base/text.h"

namespace onmt {
namespace {

using Kind = Inline::Kind;

// Protected text has no control characters, so they can stand for the other inlines.
std::string key_of(const Inlines& inlines, const ProtectedSegment& segment) {
  std::string key;
  for (const Inline& piece : inlines) {
    if (piece.kind == Kind::text) {
      key += piece.text;
    } else if (piece.kind == Kind::open || piece.kind == Kind::close) {
      key += piece.kind == Kind::open ? '\1' : '\2';
    } else if (!segment.is_spelled(piece) || piece.text.starts_with('<')) {
      key += '\3';
    } else {
      // These mean something by their type or their order.
      const bool is_own = piece.kind != Kind::word || piece.text.find('%') != std::string::npos ||
                          segment.is_unnumbered(piece);
      key += '\4' + (is_own ? piece.text : "") + '\5';
    }
  }
  return std::string(trim_spaces(key));
}

Inlines without_text(Inlines inlines) {
  std::erase_if(inlines, [](const Inline& piece) { return piece.kind == Kind::text; });
  return inlines;
}

// For each of these inlines, the index of the open one that it lies directly in, or their number.
std::vector<std::size_t> parents_of(const Inlines& pieces) {
  std::vector<std::size_t> parents;
  std::vector<std::size_t> open{pieces.size()};
  for (const Inline& piece : pieces) {
    parents.push_back(open.back());
    if (piece.kind == Kind::open) open.push_back(parents.size() - 1);
    if (piece.kind == Kind::close && open.size() > 1) open.pop_back();
  }
  return parents;
}

constexpr const char* kBlanks = " \t\r\n";

std::string_view without_outer_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// With each code spelled out, as a message has it.
std::string as_message(const Inlines& inlines) {
  std::string text;
  for (const Inline& piece : inlines) text += piece.text;
  return std::string(without_outer_blanks(text));
}

void trim_outer_spaces(Inlines& inlines) {
  if (inlines.empty()) return;
  std::string& first = inlines.front().text;
  if (inlines.front().kind == Kind::text) first.erase(0, first.find_first_not_of(' '));
  std::string& last = inlines.back().text;
  if (inlines.back().kind == Kind::text) last.erase(last.find_last_not_of(' ') + 1);
}

}  // namespace

bool TranslationMemory::add(const Inlines& source, const Inlines& target, SpanFinder& finder) {
  const bool has_codes = !without_text(source).empty();
  bool is_kept = has_codes && add_inlines(source, target, finder);
  const std::string from = as_message(source);
  const std::string into = as_message(target);
  if (from.empty() || into.empty() ||
      std::ranges::any_of(source, &std::string::empty, &Inline::text))
    return is_kept;
  Segment message{.is_message = true};
  Inlines translation;
  append_text(message.source, from);
  append_text(translation, into);
  is_kept = add_inlines(message.source, translation, finder) || is_kept;
  const ProtectedSegment parts(message, finder);
  if ((is_kept && parts.inlines().size() == 1) || !parts.is_matched_by(into)) {
    verbatim_.erase(from);
    return is_kept;
  }
  verbatim_[from] = into;
  return true;
}

std::optional<Inlines> TranslationMemory::find_verbatim(const Segment& segment,
                                                        const ProtectedSegment& parts) const {
  if (verbatim_.empty() || segment.source.size() != 1 || segment.source[0].kind != Kind::text)
    return std::nullopt;
  std::string text = segment.source[0].text;
  const std::string inner(without_outer_blanks(text));
  const auto found = verbatim_.find(inner);
  if (found == verbatim_.end() || !parts.is_matched_by(found->second) ||
      (found->second.find('\n') != std::string::npos && inner.find('\n') == std::string::npos))
    return std::nullopt;
  return Inlines{{.text = text.replace(text.find(inner), inner.size(), found->second)}};
}

bool TranslationMemory::add_inlines(const Inlines& source, const Inlines& target,
                                    SpanFinder& finder) {
  // Only a unit without tags of its own can have them spelled out.
  const bool is_message = without_text(source).empty();
  const ProtectedSegment from({.source = source, .is_message = is_message}, finder);
  const ProtectedSegment into({.source = target, .is_message = is_message}, finder);
  const Inlines pieces = without_text(from.inlines());
  const Inlines moved = without_text(into.inlines());
  if (moved.size() != pieces.size()) return false;
  const std::vector<std::size_t> parents = parents_of(pieces);
  const std::vector<std::size_t> new_parents = parents_of(moved);
  std::vector<std::size_t> origins;
  std::vector<bool> is_taken(pieces.size());
  for (const Inline& piece : moved) {
    const std::size_t new_parent = new_parents[origins.size()];
    const std::size_t parent = new_parent < origins.size() ? origins[new_parent] : pieces.size();
    const auto places = std::views::iota(std::size_t{0}, pieces.size());
    const auto origin = std::ranges::find_if(places, [&](std::size_t place) {
      const Inline& own = pieces[place];
      return !is_taken[place] && parents[place] == parent && own.kind == piece.kind &&
             (from.is_spelled(own) ? own.text == piece.text : own.id == piece.id);
    });
    if (origin == places.end()) return false;
    is_taken[*origin] = true;
    origins.push_back(*origin);
  }
  Inlines stored = into.inlines();
  for (auto origin = origins.begin(); Inline& piece : stored) {
    if (piece.kind != Kind::text) piece = {.kind = piece.kind, .id = *origin++};
  }
  trim_outer_spaces(stored);
  targets_[key_of(from.inlines(), from)] = std::move(stored);
  return true;
}

std::optional<Inlines> TranslationMemory::find(const Inlines& source,
                                               const ProtectedSegment& segment) const {
  if (targets_.empty() || source.empty()) return std::nullopt;
  const auto found = targets_.find(key_of(source, segment));
  if (found == targets_.end()) return std::nullopt;
  const Inlines pieces = without_text(source);
  Inlines target;
  if (const Inline& first = source.front(); first.kind == Kind::text)
    append_text(target, first.text.substr(0, first.text.find_first_not_of(' ')));
  for (const Inline& piece : found->second) {
    if (piece.kind == Kind::text) {
      append_text(target, piece.text);
    } else {
      target.push_back(pieces[piece.id]);
    }
  }
  if (const Inline& last = source.back(); last.kind == Kind::text)
    append_text(target, last.text.substr(last.text.find_last_not_of(' ') + 1));
  return target;
}

}  // namespace onmt
