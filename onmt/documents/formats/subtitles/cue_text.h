#pragma once

#include <string>
#include <vector>

#include "onmt/documents/base/segment.h"
#include "onmt/documents/formats/subtitles/cues.h"

namespace onmt {

// What one speaker says in one cue.
struct CueText {
  std::size_t cue = 0;
  std::size_t line_count = 0;
  bool starts_turn = false;  // A dash or a voice tag shows that the speaker has changed.
  // Its lines are joined, and it lacks the dash and the tags that lie around all of it.
  Inlines inlines;
  TextRange range;              // Of those inlines.
  std::vector<TextRange> tags;  // By the inline's id; a pair's close has the next one.
};

// Those that have text, in order.
std::vector<CueText> read_cue_texts(const SourceText& source, const std::vector<Cue>& cues,
                                    SubtitleSyntax syntax);

// What replaces the text's range. It is broken into lines anew, of which none is blank.
std::string write_cue_text(const CueText& text, Inlines target, const SourceText& source,
                           SubtitleSyntax syntax);

}  // namespace onmt
