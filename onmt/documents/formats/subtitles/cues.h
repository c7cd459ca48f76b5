#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "onmt/documents/formats/common/source_text.h"

// Finds the cues of a file of subtitles.
namespace onmt {

enum class SubtitleSyntax : std::uint8_t { srt, vtt };

inline constexpr std::string_view kCueArrow = "-->";

struct Cue {
  std::int64_t start_ms = 0;
  std::int64_t end_ms = 0;
  std::vector<TextRange> lines;  // Of its text, without the blank ones.
};

// Throws DataError for a malformed timing, and for text that belongs to no cue.
std::vector<Cue> read_cues(const SourceText& source, SubtitleSyntax syntax);

}  // namespace onmt
