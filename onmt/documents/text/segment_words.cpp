#include "onmt/documents/text/segment_words.h"

#include <algorithm>

#include "data/base/text.h"

namespace onmt {
namespace {

// No model takes a longer sentence, so none is tokenized to find that out.
constexpr std::size_t kMostSentenceBytes = 1 << 14;

class SegmentSplitter {
 public:
  SegmentSplitter(const Inlines& inlines, SentenceSplitter& splitter)
      : inlines_(&inlines), splitter_(&splitter) {
    result_.places.resize(inlines.size());
    for (std::size_t index = 0; index < inlines.size(); ++index) {
      const Inline& piece = inlines[index];
      if (piece.kind == Inline::Kind::text) {
        text_ += piece.text;
        continue;
      }
      stops_.push_back({.offset = text_.size(), .piece = index});
      if (piece.kind == Inline::Kind::word) text_ += 'X';
      if (piece.kind == Inline::Kind::line_break) text_ += '\n';
    }
  }

  SegmentWords split(const Fits& fits, bool splits_sentences) && {
    // A stand-in takes more tokens than the letter that holds its place.
    const Fits with_stand_ins = [&](std::string_view text) {
      return fits(replace_all(text, "X", "X11"));
    };
    for (std::size_t begin = 0; begin < text_.size();) {
      const std::size_t end = std::min(text_.find('\n', begin), text_.size());
      const std::string_view line = std::string_view(text_).substr(begin, end - begin);
      if (!splits_sentences && line.size() <= kMostSentenceBytes && with_stand_ins(line)) {
        add_sentence(line);
      } else {
        for (const std::string_view sentence :
             splitter_->fitting_sentences(line, kMostSentenceBytes, with_stand_ins))
          add_sentence(sentence);
      }
      add_sentence(std::string_view(text_).substr(end, 1));
      begin = end + 1;
    }
    result_.sentences.push_back({result_.words.size(), result_.words.size() + 1});
    add_word(text_.size(), 0);
    return std::move(result_);
  }

 private:
  struct Stop {
    std::size_t offset;
    std::size_t piece;
  };

  [[nodiscard]] std::size_t offset_of(std::string_view part) const {
    return static_cast<std::size_t>(part.data() - text_.data());
  }

  [[nodiscard]] bool takes_room(const Stop& stop) const {
    const Inline::Kind kind = (*inlines_)[stop.piece].kind;
    return kind == Inline::Kind::word || kind == Inline::Kind::line_break;
  }

  // Also places the inlines up to there, and takes the one that is this word.
  void add_word(std::size_t begin, std::size_t size) {
    SegmentWord word{.gap = text_.substr(done_, begin - done_), .text = text_.substr(begin, size)};
    for (; next_ < stops_.size() && stops_[next_].offset <= begin && word.piece == kNoInline;
         ++next_) {
      const Stop& stop = stops_[next_];
      result_.places[stop.piece] = {
          .word = result_.words.size(),
          .is_after_gap = stop.offset > done_ || (result_.words.empty() && word.gap.empty())};
      if (takes_room(stop)) {
        word.piece = stop.piece;
        word.text.clear();
      } else {
        word.follows_tag = true;
      }
    }
    result_.words.push_back(std::move(word));
    done_ = begin + size;
  }

  // No word reaches across an inline.
  void add_sentence(std::string_view sentence) {
    const std::size_t first = result_.words.size();
    const std::size_t end = offset_of(sentence) + sentence.size();
    for (std::size_t begin = offset_of(sentence); begin < end;) {
      const auto later = std::ranges::upper_bound(stops_, begin, {}, &Stop::offset);
      if (later != stops_.begin() && std::prev(later)->offset == begin &&
          takes_room(*std::prev(later))) {
        add_word(begin++, 1);
        continue;
      }
      const std::size_t stop = later == stops_.end() ? end : std::min(end, later->offset);
      for (const std::string_view word :
           splitter_->words(std::string_view(text_).substr(begin, stop - begin)))
        add_word(offset_of(word), word.size());
      begin = stop;
    }
    if (result_.words.size() > first) result_.sentences.push_back({first, result_.words.size()});
  }

  const Inlines* inlines_;
  SentenceSplitter* splitter_;
  std::string text_;         // With one character for each inline that is a word or a line break.
  std::vector<Stop> stops_;  // Where in it the inlines stand.
  std::size_t next_ = 0;     // The first stop that has no place yet.
  std::size_t done_ = 0;     // The end of the last word.
  SegmentWords result_;
};

}  // namespace

SegmentWords split_segment(const Inlines& inlines, SentenceSplitter& splitter, const Fits& fits,
                           bool splits_sentences) {
  return SegmentSplitter(inlines, splitter).split(fits, splits_sentences);
}

}  // namespace onmt
