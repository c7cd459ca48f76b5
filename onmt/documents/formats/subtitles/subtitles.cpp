#include "onmt/documents/formats/subtitles/subtitles.h"

#include <unicode/uchar.h>

#include <span>

#include "data/base/text.h"
#include "onmt/documents/formats/common/inlines.h"
#include "onmt/documents/formats/subtitles/cue_text.h"
#include "onmt/documents/formats/subtitles/text_cuts.h"

namespace onmt {
namespace {

constexpr std::size_t kMostCuesInSentence = 4;
constexpr std::int64_t kLongestPauseMs = 2000;

// Brackets hold sounds, and notes hold songs, which have no punctuation.
bool ends_cue_sentence(std::string_view text) {
  UChar32 last = last_character(text);
  if (u_hasBinaryProperty(last, UCHAR_QUOTATION_MARK) != 0)
    last = last_character(text.substr(0, text.size() - U8_LENGTH(last)));
  return u_hasBinaryProperty(last, UCHAR_S_TERM) != 0 ||
         std::u32string_view(U"…])♪♫").find(static_cast<char32_t>(last)) !=
             std::u32string_view::npos;
}

bool starts_cue_sentence(std::string_view text) {
  return text.starts_with('[') || text.starts_with('(') || text.starts_with("♪") ||
         text.starts_with("♫");
}

class Subtitles final : public Document {
 public:
  Subtitles(const DocumentSource& source, SubtitleSyntax syntax)
      : source_(source), syntax_(syntax) {
    const std::vector<Cue> cues = read_cues(source_, syntax);
    texts_ = read_cue_texts(source_, cues, syntax);
    for (const CueText& text : texts_) {
      if (!sentences_.empty() && continues(sentences_.back(), text, cues)) {
        sentences_.back() = {sentences_.back().data(), sentences_.back().size() + 1};
        append_text(segments.back().source, " " + text.inlines[0].text);
      } else {
        sentences_.emplace_back(&text, 1);
        segments.push_back({.source = text.inlines, .place = source_.place_of(text.range.begin)});
      }
    }
  }

  std::string render() override {
    std::vector<TextEdit> edits;
    for (std::size_t at = 0; at < segments.size(); ++at) {
      auto target = changed_target(segments[at]);
      if (!target) continue;
      for (Inline& piece : *target) flatten_line(piece.text);
      const std::span<const CueText> texts = sentences_[at];
      const std::vector<Inlines> shares = share_out(*target, texts);
      for (std::size_t text = 0; text < texts.size(); ++text) {
        // With fewer words than cues, a word stays on the screen for several.
        const Inlines& share = shares[text * shares.size() / texts.size()];
        edits.push_back({texts[text].range, write_cue_text(texts[text], share, source_, syntax_)});
      }
    }
    return source_.edited(std::move(edits));
  }

 private:
  // A text with tags within it stands alone, so that no tag can move to another cue.
  static bool continues(std::span<const CueText> sentence, const CueText& next,
                        const std::vector<Cue>& cues) {
    const CueText& last = sentence.back();
    if (sentence.size() == kMostCuesInSentence || next.cue != last.cue + 1 || next.starts_turn)
      return false;
    const Cue& earlier = cues[last.cue];
    const Cue& later = cues[next.cue];
    return later.start_ms > earlier.start_ms &&
           later.start_ms - earlier.end_ms <= kLongestPauseMs && last.inlines.size() == 1 &&
           next.inlines.size() == 1 && !ends_cue_sentence(last.inlines[0].text) &&
           !starts_cue_sentence(next.inlines[0].text);
  }

  static std::vector<Inlines> share_out(const Inlines& target, std::span<const CueText> texts) {
    if (texts.size() == 1) return {target};
    std::vector<std::size_t> weights;
    for (const CueText& text : texts) weights.push_back(text.inlines[0].text.size());
    const std::string whole = plain_text(target);
    std::vector<std::size_t> cuts = cut_text(whole, weights);
    cuts.push_back(whole.size());
    std::vector<Inlines> shares;
    for (std::size_t at = 1; at < cuts.size(); ++at)
      shares.push_back({{.text = whole.substr(cuts[at - 1], cuts[at] - cuts[at - 1])}});
    return shares;
  }

  SourceText source_;
  SubtitleSyntax syntax_;
  std::vector<CueText> texts_;
  std::vector<std::span<const CueText>> sentences_;  // Of each segment.
};

}  // namespace

std::unique_ptr<Document> open_srt(const DocumentSource& source) {
  return std::make_unique<Subtitles>(source, SubtitleSyntax::srt);
}

std::unique_ptr<Document> open_vtt(const DocumentSource& source) {
  return std::make_unique<Subtitles>(source, SubtitleSyntax::vtt);
}

}  // namespace onmt
