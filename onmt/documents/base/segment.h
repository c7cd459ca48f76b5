#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The unit that a document gives to be translated: a paragraph, a message or a few subtitles.
namespace onmt {

// A run of text, or a piece of the document's structure that lies within text.
struct Inline {
  enum class Kind : std::uint8_t {
    text,
    open,        // Starts a pair, such as bold type or a link, whose content is translated.
    close,       // Ends the pair that has the same id.
    word,        // Plays the part of a word and is not translated, such as inline code.
    mark,        // Has no part in the sentence, such as a bookmark; it follows the words beside it.
    line_break,  // The text before it and the text after it are translated apart.
  };

  Kind kind = Kind::text;
  // For text, plain UTF-8 with the format's escapes undone. For a word, what a reader sees, if
  // anything. Other kinds have none.
  std::string text;
  // The format's own number for all but text. Only an open and its close share one in a segment.
  std::size_t id = 0;

  bool operator==(const Inline&) const = default;
};

using Inlines = std::vector<Inline>;

// Lengthens the last inline if that is text, and adds no empty one.
void append_text(Inlines& inlines, std::string_view text);

struct Segment {
  Inlines source;     // Pairs are well nested, and no text is empty or beside another text.
  std::string place;  // For the report, such as "line 12".

  // A program's message is one text, in the source and in the target. Any tags and placeholders are
  // spelled out in it, and are the translator's to keep.
  bool is_message = false;
  // The languages that the message's placeholders are declared to be in, under gettext's names,
  // such as "c" or "python-brace".
  std::vector<std::string> format_languages;

  // The translator sets this, or leaves it empty if the segment could not be translated. It has
  // each inline of the source that is not text exactly once, and directly within the same pair, in
  // any order. Its text is valid UTF-8 without control characters other than the source's, and is
  // otherwise arbitrary; it may be missing altogether, in a pair or in the whole segment.
  std::optional<Inlines> target;
  // The format sets this when it cannot write the target validly, and leaves the source instead.
  bool is_target_rejected = false;
};

}  // namespace onmt
