#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onmt/documents/base/segment.h"
#include "transforms/long_text.h"

// A segment as sentences of words, with its tags lifted out from between them.
namespace onmt {

inline constexpr std::size_t kNoInline = SIZE_MAX;

// A word, a punctuation mark, or an inline that is a word or a line break.
struct SegmentWord {
  std::string gap;  // The spaces before it.
  std::string text;
  std::size_t piece = kNoInline;  // Its index among the inlines, if it is one; it then has no text.
  bool follows_tag = false;
};

struct IndexRange {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] bool contains(std::size_t index) const { return begin <= index && index < end; }
};

struct SegmentWords {
  struct Place {
    std::size_t word = 0;       // The inline stands before this word, or is it.
    bool is_after_gap = false;  // The spaces before that word come before the inline.
  };

  std::vector<SegmentWord> words;  // The last has no text, and holds the spaces at the end.
  // They cover all words. A line break is a sentence of its own, and so is that last word.
  std::vector<IndexRange> sentences;
  std::vector<Place> places;  // For each inline; those of text mean nothing.
};

// No sentence is longer than `fits` allows. Without `splits_sentences`, a line that fits is one.
SegmentWords split_segment(const Inlines& inlines, SentenceSplitter& splitter, const Fits& fits,
                           bool splits_sentences);

}  // namespace onmt
