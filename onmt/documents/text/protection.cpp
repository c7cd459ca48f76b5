#include "onmt/documents/text/protection.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "data/base/text.h"
#include "data/base/unicode.h"
#include "onmt/documents/base/document.h"

namespace onmt {
namespace {

using SpanRole = ProtectedSpan::Role;

bool is_text(const Inline& piece) {
  return piece.kind == Inline::Kind::text;
}

bool is_listed(std::string_view word, const Tokens& list) {
  return std::ranges::find(list, word) != list.end();
}

std::string tag_name(std::string_view tag) {
  tag.remove_prefix(tag.starts_with("</") ? 2 : 1);
  return ascii_lower_case(tag.substr(0, tag.find_first_of(" \t\r\n/>")));
}

// What a tag is unless it turns out to be one of a pair. A lone "<file>" stands for a word.
Inline::Kind kind_of_lone_tag(std::string_view tag) {
  static const Tokens kBlocks =
      split_tokens("blockquote br dd div dl dt h1 h2 h3 h4 h5 h6 hr li ol p table td th tr ul");
  const std::string name = tag_name(tag);
  if (is_listed(name, kBlocks)) return Inline::Kind::line_break;
  const bool is_markup = tag.ends_with("/>") || tag.starts_with("</") || tag.starts_with("<!");
  return is_markup && name != "img" ? Inline::Kind::mark : Inline::Kind::word;
}

bool declares_printf(const Segment& segment) {
  static const Tokens kLanguages = split_tokens(
      "awk boost c d gcc-internal go java-printf javascript lua objc perl php python ruby "
      "sh-printf tcl");
  return std::ranges::any_of(segment.format_languages,
                             [](const std::string& each) { return is_listed(each, kLanguages); });
}

// As between the parts of "%s/%s".
bool is_only_punctuation(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text).kind() != CharacterKind::other) return false;
  }
  return true;
}

// In ICU MessageFormat, the apostrophe of "l'{name}" would quote the placeholder.
void curl_elision(Inline& before) {
  std::string& text = before.text;
  if (is_text(before) && text.size() > 1 && text.back() == '\'' &&
      std::isalpha(static_cast<unsigned char>(text[text.size() - 2])) != 0)
    text.replace(text.size() - 1, 1, "\u2019");
}

}  // namespace

ProtectedSegment::ProtectedSegment(const Segment& segment, SpanFinder& finder)
    : finder_(&finder),
      syntax_{.has_tags = segment.is_message, .is_printf = declares_printf(segment)} {
  for (const Inline& piece : segment.source) first_own_id_ = std::max(first_own_id_, piece.id + 1);
  syntax_.has_choices = segment.source.size() == 1 && finder.has_choices(segment.source[0].text);
  for (const Inline& piece : segment.source) {
    if (is_text(piece)) {
      add_spans(piece.text);
    } else {
      inlines_.push_back(piece);
    }
  }
  source_reading_ = read(segment.source);
  pair_tags();
  join_neighbours();
  undo_escapes();
}

void ProtectedSegment::add_spans(std::string_view text) {
  std::size_t done = 0;
  for (const auto& [begin, end, role] : finder_->find(text, syntax_)) {
    append_text(inlines_, text.substr(done, begin - done));
    Inline piece{.kind = role == SpanRole::boundary ? Inline::Kind::line_break : Inline::Kind::word,
                 .text = std::string(text.substr(begin, end - begin)),
                 .id = first_own_id_ + roles_.size()};
    if (role == SpanRole::tag) piece.kind = kind_of_lone_tag(piece.text);
    roles_.push_back(role);
    inlines_.push_back(std::move(piece));
    done = end;
  }
  append_text(inlines_, text.substr(done));
}

// Only messages have spelled tags, and they have no pairs of the format's that these could cross.
void ProtectedSegment::pair_tags() {
  std::vector<Inline*> opened;
  for (Inline& piece : inlines_) {
    if (is_text(piece) || !is_spelled(piece) || roles_[piece.id - first_own_id_] != SpanRole::tag ||
        piece.kind == Inline::Kind::line_break)
      continue;
    if (piece.kind == Inline::Kind::word && opened.size() < kMostDocumentDepth)
      opened.push_back(&piece);
    if (!piece.text.starts_with("</")) continue;
    const std::string name = tag_name(piece.text);
    const auto partner = std::ranges::find(opened | std::views::reverse, name,
                                           [](const Inline* open) { return tag_name(open->text); });
    if (partner == opened.rend()) continue;
    (*partner)->kind = Inline::Kind::open;
    piece.kind = Inline::Kind::close;
    piece.id = (*partner)->id;
    opened.erase(std::prev(partner.base()), opened.end());
  }
}

// "%d:%02d" is one word to a reader, and a model keeps one more surely than two.
void ProtectedSegment::join_neighbours() {
  const auto is_own_word = [&](const Inline& piece) {
    return piece.kind == Inline::Kind::word && is_spelled(piece);
  };
  Inlines joined;
  for (Inline& piece : inlines_) {
    if (is_own_word(piece) && joined.size() > 1 && is_text(joined.back()) &&
        is_only_punctuation(joined.back().text) && is_own_word(joined[joined.size() - 2])) {
      piece.text.insert(0, joined.back().text);
      joined.pop_back();
    }
    if (is_own_word(piece) && !joined.empty() && is_own_word(joined.back())) {
      joined.back().text += piece.text;
    } else {
      joined.push_back(std::move(piece));
    }
  }
  inlines_ = std::move(joined);
}

// An escape is in force if the syntax has it and the source never does without it.
void ProtectedSegment::undo_escapes() {
  std::string text;
  for (const Inline& piece : inlines_ | std::views::filter(is_text)) text += piece.text + ' ';
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  const bool is_markup =
      syntax_.has_tags && (has("&amp;") || has("&lt;") || has("&gt;") ||
                           std::ranges::find(roles_, SpanRole::tag) != roles_.end());
  const bool has_directive = std::ranges::any_of(
      source_reading_.literals, [](const std::string& each) { return each.starts_with('%'); });
  const auto add = [&](bool may_apply, std::string_view plain, std::string_view escape) {
    if (!may_apply) return;
    text = replace_all(text, escape, " ");
    if (!has(plain)) escapes_.emplace_back(plain, escape);
  };
  add(syntax_.is_printf || has("%%") || (has_directive && !has("%") && syntax_.has_tags), "%",
      "%%");
  add(is_markup, "<", "&lt;");
  add(is_markup, ">", "&gt;");
  add(is_markup, "&", "&amp;");
  if (syntax_.has_choices) escapes_.emplace_back("'", "''");
  for (Inline& piece : inlines_ | std::views::filter(is_text)) {
    for (const auto& [plain, escape] : escapes_)
      piece.text = replace_all(piece.text, escape, plain);
  }
  if (!has("`")) foreign_characters_ += '`';
  const auto starts_plural = [](const Inline& piece) {
    return piece.kind == Inline::Kind::line_break &&
           (piece.text.find("plural") != std::string::npos ||
            piece.text.find("selectordinal") != std::string::npos);
  };
  if (!has("#") && std::ranges::any_of(inlines_, starts_plural)) foreign_characters_ += '#';
}

bool ProtectedSegment::is_unnumbered(const Inline& piece) const {
  return !source_reading_.unnumbered.empty() && is_spelled(piece) &&
         !finder_->find_unnumbered(piece.text, syntax_).empty();
}

ProtectedSegment::Reading ProtectedSegment::read(const Inlines& inlines) const {
  Reading reading;
  for (const Inline& piece : inlines | std::views::filter(is_text)) {
    for (const auto& [begin, end, role] : finder_->find(piece.text, syntax_)) {
      const std::string literal = piece.text.substr(begin, end - begin);
      if (literal.starts_with(' ')) continue;
      if (role != SpanRole::verbatim) {
        reading.literals.push_back(literal);
        continue;
      }
      // An address may grow by what the model attaches to it, which harms no program.
      for (const ProtectedSpan& inner : finder_->find_placeholders(literal, syntax_))
        reading.literals.push_back(literal.substr(inner.begin, inner.end - inner.begin));
    }
    for (const auto& [begin, end, role] : finder_->find_unnumbered(piece.text, syntax_))
      reading.unnumbered.push_back(piece.text.substr(begin, end - begin));
  }
  std::ranges::sort(reading.literals);
  return reading;
}

bool ProtectedSegment::is_matched_by(const std::string& translation) const {
  const auto essentials = [](Tokens literals) {
    std::erase_if(literals, [](const std::string& each) { return each.starts_with('\n'); });
    for (std::string& literal : literals) {
      const std::size_t end = literal.find_first_not_of("0123456789", 1);
      if (literal.starts_with('%') && end != std::string::npos && literal[end] == '$')
        literal.erase(1, end);
      if (literal.starts_with('<')) literal.erase(std::min(literal.find(' '), literal.size()));
    }
    std::ranges::sort(literals);
    return literals;
  };
  const Reading reading = read({{.text = translation}});
  return essentials(reading.literals) == essentials(source_reading_.literals) &&
         (reading.unnumbered.empty() || reading.unnumbered == source_reading_.unnumbered);
}

std::string ProtectedSegment::escaped(std::string text, Flags& flags) const {
  const auto is_foreign = [&](char byte) {
    return foreign_characters_.find(byte) != std::string::npos;
  };
  if (std::erase_if(text, is_foreign) > 0) flags.insert(Flag::markup_removed);
  // The ampersand is last in the list, and must be first here.
  for (const auto& [plain, escape] : escapes_ | std::views::reverse)
    text = replace_all(text, plain, escape);
  std::string kept;
  std::size_t done = 0;
  for (const auto& [begin, end, role] : finder_->find(text, flat_syntax())) {
    if (role == SpanRole::verbatim || text[begin] == ' ') continue;
    kept += text.substr(done, begin - done);
    // In "%sicher", the model has only left out a space.
    if (text[begin] == '%' && std::isalpha(static_cast<unsigned char>(text[end])) != 0) {
      kept += "% ";
      done = begin + 1;
      continue;
    }
    done = end;
    flags.insert(Flag::markup_removed);
  }
  return kept + text.substr(done);
}

bool ProtectedSegment::merges(std::string_view before, const Inline& piece,
                              std::string_view after) const {
  const auto edges = [&](std::string_view left, std::string_view right) {
    std::vector<std::size_t> found;
    const std::string text = std::string(left) + piece.text + std::string(right);
    for (const auto& [begin, end, role] : finder_->find(text, flat_syntax())) {
      if (end > left.size() && begin < left.size() + piece.text.size())
        found.insert(found.end(), {begin - left.size(), end - left.size()});
    }
    return found;
  };
  return edges(before, after) != edges("", "");
}

void ProtectedSegment::set_words_apart(Inlines& translation) const {
  for (std::size_t index = 0; index < translation.size(); ++index) {
    const Inline& piece = translation[index];
    if (piece.kind != Inline::Kind::word || !is_spelled(piece)) continue;
    if (index > 0 && is_text(translation[index - 1])) {
      std::string& before = translation[index - 1].text;
      if (merges(before.substr(before.rfind(' ') + 1), piece, "")) before += ' ';
    }
    if (index + 1 < translation.size() && is_text(translation[index + 1])) {
      std::string& after = translation[index + 1].text;
      if (merges("", piece, after.substr(0, after.find(' '))))
        after.replace(0, after.starts_with('-') ? 1 : 0, " ");
    }
  }
}

void ProtectedSegment::restore_order(Inlines& target) const {
  auto next = source_reading_.unnumbered.begin();
  for (Inline& piece : target | std::views::filter(is_text)) {
    std::string text;
    std::size_t done = 0;
    for (const auto& [begin, end, role] : finder_->find_unnumbered(piece.text, syntax_)) {
      if (next == source_reading_.unnumbered.end()) break;
      text += piece.text.substr(done, begin - done) + *next++;
      done = end;
    }
    piece.text = text + piece.text.substr(done);
  }
}

std::optional<Inlines> ProtectedSegment::restore(Inlines translation, Flags& flags) const {
  for (Inline& piece : translation | std::views::filter(is_text))
    piece.text = escaped(std::move(piece.text), flags);
  set_words_apart(translation);
  Inlines target;
  std::vector<std::size_t> order;
  for (const Inline& piece : translation) {
    if (is_text(piece)) {
      append_text(target, piece.text);
    } else if (!is_spelled(piece)) {
      target.push_back(piece);
    } else {
      if (piece.text.starts_with('{') && !target.empty()) curl_elision(target.back());
      append_text(target, piece.text);
      if (is_unnumbered(piece)) order.push_back(piece.id);
    }
  }
  if (!std::ranges::is_sorted(order)) {
    flags.insert(Flag::placed_by_alignment);
    restore_order(target);
  }
  if (read(target) == source_reading_) return target;
  return std::nullopt;
}

}  // namespace onmt
