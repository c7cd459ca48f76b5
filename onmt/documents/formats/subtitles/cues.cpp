#include "onmt/documents/formats/subtitles/cues.h"

#include <optional>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"

namespace onmt {
namespace {

// Such as 01:02:03,450 or 02:03.450.
std::optional<std::int64_t> parse_cue_time(std::string_view text) {
  const std::size_t point = std::min(text.find_first_of(",."), text.size());
  const Tokens fields = split_tokens(replace_all(text.substr(0, point), ":", " "));
  if (fields.size() != 2 && fields.size() != 3) return std::nullopt;
  std::int64_t seconds = 0;
  for (const std::string& field : fields) {
    const auto number = parse_number<std::int32_t>(field);
    if (!number) return std::nullopt;
    seconds = (60 * seconds) + *number;
  }
  const auto rest = point == text.size() ? 0 : parse_number<std::int32_t>(text.substr(point + 1));
  return rest ? std::optional((1000 * seconds) + *rest) : std::nullopt;
}

std::optional<Cue> parse_cue_timing(std::string_view line) {
  const std::size_t arrow = line.find(kCueArrow);
  if (arrow == std::string_view::npos) return std::nullopt;
  const std::string_view rest = trim_blanks(line.substr(arrow + kCueArrow.size()));
  const auto start = parse_cue_time(trim_blanks(line.substr(0, arrow)));
  const auto end = parse_cue_time(rest.substr(0, rest.find_first_of(kBlanks)));
  if (!start || !end) return std::nullopt;
  return Cue{.start_ms = *start, .end_ms = *end};
}

bool starts_with_word(std::string_view line, std::string_view words) {
  return is_among(words, line.substr(0, line.find_first_of(kBlanks)));
}

// Lines beyond the last are empty.
std::string_view cue_line(const SourceText& source, std::size_t number) {
  return number > source.line_count() ? "" : trim_blanks(source.text(source.line(number)));
}

Cue expect_cue_timing(const SourceText& source, std::size_t number, const char* example) {
  if (auto cue = parse_cue_timing(cue_line(source, number))) return std::move(*cue);
  refuse_document(source.name(), number,
                  std::string("expected a cue's timing, such as ") + example);
}

// Real files lack numbers and blank lines, or have blank lines within a cue, so only a timing
// starts a cue.
std::vector<Cue> read_srt_cues(const SourceText& source) {
  std::vector<Cue> cues;
  for (std::size_t number = 1; number <= source.line_count(); ++number) {
    const std::string_view line = cue_line(source, number);
    if (line.empty()) continue;
    const bool follows_blank = number == 1 || cue_line(source, number - 1).empty();
    const std::string_view next = cue_line(source, number + 1);
    const bool is_cue_number = parse_number<std::int64_t>(line) &&
                               (parse_cue_timing(next) || (follows_blank && !next.empty()));
    if (is_cue_number) ++number;
    const bool has_arrow = line.find(kCueArrow) != std::string_view::npos;
    if (is_cue_number || cues.empty() || (has_arrow && line[0] >= '0' && line[0] <= '9')) {
      cues.push_back(expect_cue_timing(source, number, "00:01:02,500 --> 00:01:04,000"));
    } else {
      cues.back().lines.push_back(source.line(number));
    }
  }
  return cues;
}

std::vector<Cue> read_vtt_cues(const SourceText& source) {
  if (!starts_with_word(cue_line(source, 1), "WEBVTT"))
    refuse_document(source.name(), 1, "a WebVTT file must start with WEBVTT");
  const auto has_arrow = [&](std::size_t number) {
    return cue_line(source, number).find(kCueArrow) != std::string_view::npos;
  };
  std::vector<Cue> cues;
  for (std::size_t number = 1; number <= source.line_count(); ++number) {
    const std::string_view line = cue_line(source, number);
    if (line.empty()) continue;
    const bool is_cue = number > 1 && !starts_with_word(line, "NOTE STYLE REGION");
    if (is_cue) {
      if (!has_arrow(number) && has_arrow(number + 1)) ++number;  // Past the cue's name.
      cues.push_back(expect_cue_timing(source, number, "01:02.500 --> 01:04.000"));
    }
    // A line of spaces does not end a block, but a timing does.
    for (; number < source.line_count() && !source.text(source.line(number + 1)).empty() &&
           !parse_cue_timing(cue_line(source, number + 1));
         ++number) {
      if (is_cue && !cue_line(source, number + 1).empty())
        cues.back().lines.push_back(source.line(number + 1));
    }
  }
  return cues;
}

}  // namespace

std::vector<Cue> read_cues(const SourceText& source, SubtitleSyntax syntax) {
  return syntax == SubtitleSyntax::srt ? read_srt_cues(source) : read_vtt_cues(source);
}

}  // namespace onmt
