#include "onmt/documents/formats/subtitles/cue_text.h"

#include <algorithm>
#include <cctype>

#include "data/base/text.h"
#include "data/base/unicode.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/html/html_tokens.h"
#include "onmt/documents/formats/subtitles/text_cuts.h"

namespace onmt {
namespace {

constexpr std::size_t kCueLineCharacters = 42;
constexpr std::size_t kMostCueTagBytes = 1000;

// 0 unless the text starts with a tag. In SRT, a sign that starts none is text.
std::size_t cue_tag_bytes(std::string_view text, SubtitleSyntax syntax) {
  if (text.size() < 3 || (text[0] != '<' && text[0] != '{')) return 0;
  text = text.substr(0, kMostCueTagBytes);
  if (syntax == SubtitleSyntax::vtt) return text[0] == '<' ? text.find('>') + 1 : 0;
  const bool is_tag =
      text[0] == '{' ? text[1] == '\\' || text[2] == ':'
                     : text[1] == '/' || std::isalpha(static_cast<unsigned char>(text[1])) != 0;
  const std::size_t bytes = is_tag ? text.find(text[0] == '{' ? '}' : '>') + 1 : 0;
  // A tag is copied as it is, and with an arrow it could make its new line look like a timing.
  return text.substr(0, bytes).find(kCueArrow) == std::string_view::npos ? bytes : 0;
}

// The bytes of the line's start that show a new speaker, with the tags before them; or 0.
std::size_t turn_bytes(std::string_view line, SubtitleSyntax syntax) {
  std::size_t at = std::min(line.find_first_not_of(kBlanks), line.size());
  while (const std::size_t tag = cue_tag_bytes(line.substr(at), syntax)) {
    const std::string_view start = line.substr(at, 3);
    at += tag;
    if (start == "<v " || start == "<v.") return at;
  }
  for (const std::string_view sign : {"--", "-", "–", "—", ">>", "&gt;&gt;"}) {
    if (line.substr(at).starts_with(sign)) return at + sign.size();
  }
  return 0;
}

std::string cue_tag_name(std::string_view tag) {
  tag.remove_prefix(tag.starts_with("</") ? 2 : 1);
  return ascii_lower_case(tag.substr(0, tag.find_first_of(" \t.>")));
}

std::string unescape_cue_text(std::string_view text, SubtitleSyntax syntax) {
  if (syntax == SubtitleSyntax::srt || text.find('&') == std::string_view::npos)
    return std::string(text);
  // The first letter keeps the tokenizer from skipping spaces.
  return tokenize_html("x" + replace_all(text, "<", "&lt;")).at(0).text.substr(1);
}

// SRT has no escapes, so the signs that players take for markup become their wide forms.
std::string escape_cue_text(std::string_view text, SubtitleSyntax syntax) {
  if (syntax == SubtitleSyntax::vtt) return escape_html(text);
  const std::string escaped = replace_all(replace_all(text, "{", "｛"), "\\", "＼");
  return replace_all(replace_all(escaped, "<", "＜"), "->", "-＞");
}

void read_cue_inlines(CueText& text, const SourceText& source, SubtitleSyntax syntax) {
  Inlines inlines;
  std::vector<TextRange> ranges;  // Of each inline.
  std::vector<std::size_t> opens;
  const auto tag_bytes_at = [&](std::size_t at) {
    return cue_tag_bytes(source.text({at, text.range.end}), syntax);
  };
  for (TextRange range{.end = text.range.begin}; (range.begin = range.end) < text.range.end;) {
    range.end += tag_bytes_at(range.begin);
    const std::string_view tag = source.text(range);
    if (tag.empty()) {
      while (range.end < text.range.end && tag_bytes_at(range.end) == 0) ++range.end;
      append_collapsed(inlines, unescape_cue_text(source.text(range), syntax));
    } else if (tag.starts_with("</") && !opens.empty() &&
               cue_tag_name(source.text(ranges[opens.back()])) == cue_tag_name(tag)) {
      inlines[opens.back()].kind = Inline::Kind::open;
      inlines.push_back({.kind = Inline::Kind::close, .id = inlines[opens.back()].id});
      text.tags[inlines.back().id + 1] = range;
      opens.pop_back();
    } else {
      if (tag[0] == '<' && std::isalpha(static_cast<unsigned char>(tag[1])) != 0)
        opens.push_back(inlines.size());
      inlines.push_back({.kind = Inline::Kind::mark, .id = text.tags.size()});
      text.tags.insert(text.tags.end(), 2, range);
    }
    ranges.resize(inlines.size(), range);
  }
  if (!has_visible_text(inlines)) return;
  const InlineSpan core = find_core(inlines);
  text.inlines = trimmed_part(inlines, core);
  text.range = trim_range(source.text(), {ranges[core.first].begin, ranges[core.last - 1].end});
}

}  // namespace

std::vector<CueText> read_cue_texts(const SourceText& source, const std::vector<Cue>& cues,
                                    SubtitleSyntax syntax) {
  std::vector<CueText> texts;
  for (std::size_t cue = 0; cue < cues.size(); ++cue) {
    for (const TextRange line : cues[cue].lines) {
      const std::size_t turn = turn_bytes(source.text(line), syntax);
      if (texts.empty() || texts.back().cue != cue || turn > 0)
        texts.push_back({.cue = cue, .starts_turn = turn > 0, .range = {line.begin + turn}});
      texts.back().range.end = line.end;
      ++texts.back().line_count;
    }
  }
  for (CueText& text : texts) read_cue_inlines(text, source, syntax);
  std::erase_if(texts, [](const CueText& text) { return text.inlines.empty(); });
  return texts;
}

std::string write_cue_text(const CueText& text, Inlines target, const SourceText& source,
                           SubtitleSyntax syntax) {
  // Marks are times, and tags that last to the end of the cue.
  restore_order(target, ids_of(text.inlines, Inline::Kind::mark));
  target = trimmed_part(target, {0, target.size()});
  const std::string plain = plain_text(target);
  const std::size_t lines =
      std::min(std::max<std::size_t>(text.line_count, 2),
               (count_characters(plain) + kCueLineCharacters - 1) / kCueLineCharacters);
  const std::vector<std::size_t> cuts = cut_text(plain, std::vector<std::size_t>(lines, 1));

  std::string written;
  auto cut = cuts.begin() + 1;
  std::size_t done = 0;  // Of the plain text.
  for (const Inline& piece : target) {
    if (piece.kind != Inline::Kind::text) {
      written += source.text(text.tags.at(piece.id + (piece.kind == Inline::Kind::close ? 1 : 0)));
      continue;
    }
    const std::size_t end = done + piece.text.size();
    for (; cut != cuts.end() && *cut <= end; done = *cut++) {
      written += escape_cue_text(plain.substr(done, *cut - done), syntax);
      written.erase(written.find_last_not_of(' ') + 1).append(source.newline());
    }
    written += escape_cue_text(plain.substr(done, end - done), syntax);
    done = end;
  }
  // It could otherwise complete an arrow with the dash before it.
  return written.starts_with('>') ? "＞" + written.substr(1) : written;
}

}  // namespace onmt
