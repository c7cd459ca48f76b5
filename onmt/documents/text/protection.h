#pragma once

#include <optional>

#include "onmt/documents/base/segment.h"
#include "onmt/documents/text/flags.h"
#include "onmt/documents/text/protected_spans.h"

// Takes placeholders and spelled-out tags out of a segment's text, and puts them back.
namespace onmt {

// A segment whose protected spans have become inlines of their own. Each of those holds its span as
// its `text`, and what is left as text has its escapes undone. The finder outlives this object.
class ProtectedSegment {
 public:
  ProtectedSegment(const Segment& segment, SpanFinder& finder);

  [[nodiscard]] const Inlines& inlines() const { return inlines_; }
  // Whether the inline was a span of the text, and not one of the format's.
  [[nodiscard]] bool is_spelled(const Inline& piece) const { return piece.id >= first_own_id_; }
  // Whether it takes its argument in turn, so that it must keep its place among its like.
  [[nodiscard]] bool is_unnumbered(const Inline& piece) const;

  // Whether a person's translation of this segment, which is one text, has its placeholders and
  // tags. It may have numbered them, and may have other addresses and line breaks.
  [[nodiscard]] bool is_matched_by(const std::string& translation) const;

  // Turns a translation of inlines() into the segment's target. Its text is escaped, and loses what
  // a program would read as a placeholder or a tag. Returns nothing if the result has other
  // placeholders or tags than the source after all.
  [[nodiscard]] std::optional<Inlines> restore(Inlines translation, Flags& flags) const;

 private:
  // What a program would read in some inlines' text.
  struct Reading {
    std::vector<std::string> literals;  // Sorted.
    std::vector<std::string> unnumbered;

    bool operator==(const Reading&) const = default;
  };

  // For a part of the text, which cannot be parsed as a choice.
  [[nodiscard]] TextSyntax flat_syntax() const { return {syntax_.has_tags, syntax_.is_printf}; }
  void add_spans(std::string_view text);
  void pair_tags();
  void undo_escapes();
  void join_neighbours();
  [[nodiscard]] Reading read(const Inlines& inlines) const;
  [[nodiscard]] std::string escaped(std::string text, Flags& flags) const;
  // Whether a span would be read otherwise with this text beside it, as an address with "-Seite".
  [[nodiscard]] bool merges(std::string_view before, const Inline& piece,
                            std::string_view after) const;
  // Puts a space between each word and text that it would merge with.
  void set_words_apart(Inlines& translation) const;
  // Gives the n-th place of an unnumbered placeholder to the n-th of the source.
  void restore_order(Inlines& target) const;

  SpanFinder* finder_;
  TextSyntax syntax_;
  Inlines inlines_;
  std::size_t first_own_id_ = 0;
  std::vector<ProtectedSpan::Role> roles_;  // By id, from first_own_id_.
  Reading source_reading_;
  std::vector<std::pair<std::string_view, std::string_view>> escapes_;  // Plain, and escaped.
  std::string foreign_characters_;  // They could become syntax, and the source's text has none.
};

}  // namespace onmt
