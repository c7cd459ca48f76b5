#pragma once

#include <unicode/umachine.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "onmt/documents/base/segment.h"
#include "onmt/documents/formats/common/source_text.h"

// What all formats do to make segments, and before they write a target.
namespace onmt {

inline constexpr std::string_view kBlanks = " \t\n\f\r";

std::string_view trim_blanks(std::string_view text);

// The range without the blanks at its ends.
TextRange trim_range(std::string_view text, TextRange range);
// U+0000 for an empty text.
UChar32 last_character(std::string_view text);

// Whether `names`, which has spaces between them, holds that name.
bool is_among(std::string_view names, std::string_view name);

// Whether there is anything to translate: text other than white space of any kind.
bool has_visible_text(std::string_view text);
bool has_visible_text(const Inlines& inlines);

// The text of all inlines, with that of words.
std::string plain_text(const Inlines& inlines);

// Like append_text, but each run of blanks becomes one space.
void append_collapsed(Inlines& inlines, std::string_view text);

// A segment that is one text.
Segment text_segment(std::string_view text, std::string place);

// The indexes from `first` up to `last`.
struct InlineSpan {
  std::size_t first = 0;
  std::size_t last = 0;
};

// The part that a translator needs. It lacks the blank text, marks and line breaks at both ends,
// and the pairs that enclose all the rest or lie at an end with nothing to read in them.
InlineSpan find_core(const Inlines& inlines);
// A copy of that part, without the blanks at its ends.
Inlines trimmed_part(const Inlines& inlines, InlineSpan span);
// The inlines with that part replaced; the blanks at its ends stay.
Inlines replace_part(const Inlines& inlines, InlineSpan span, const Inlines& part);

// The target without the characters that XML forbids. Nothing if there is no target, or if it has
// lost all text and has no word; such a target is rejected, because the source would vanish.
std::optional<Inlines> usable_target(Segment& segment);
// The same, but also nothing if the target equals the source.
std::optional<Inlines> changed_target(Segment& segment);

std::vector<std::size_t> ids_of(const Inlines& inlines, Inline::Kind kind);
// Puts the inlines with these ids into the given order, in the places that they occupy.
void restore_order(Inlines& target, std::span<const std::size_t> ids);

}  // namespace onmt
