#include <catch2/generators/catch_generators.hpp>

#include "tests/documents/formats/translators.h"

namespace onmt::test::formats {
namespace {

// The cues follow each other without a pause.
std::string srt_of(const Tokens& texts) {
  std::string srt;
  for (std::size_t at = 0; at < texts.size(); ++at)
    srt +=
        fmt::format("{1}\n00:00:{0:02},000 --> 00:00:{1:02},000\n{2}\n\n", at, at + 1, texts[at]);
  return srt;
}

std::string translated_srt(const Tokens& texts, const Tokens& targets) {
  return translate_with(DocumentFormat::srt, srt_of(texts), answer_with(targets));
}

// Each block's lines up to its timing, the tags of its text, and whether it has more than tags.
Tokens outline_of_subtitles(const std::string& file) {
  Tokens outline;
  std::string text;
  bool is_in_text = false;
  for (const std::string& line : split_lines(file + "\n")) {
    if (is_in_text && !line.empty()) {
      CHECK_THAT(line, !ContainsSubstring("-->"));
      CHECK_FALSE(trim_spaces(line).empty());
      text += line;
      continue;
    }
    Tokens tags;
    for (std::size_t at = 0; (at = text.find_first_of("<{", at)) != std::string::npos;) {
      if (text[at] == '{' && file.starts_with("WEBVTT")) {
        ++at;
        continue;
      }
      tags.push_back(text.substr(at, text.find_first_of(">}", at) + 1 - at));
      text.erase(at, std::max<std::size_t>(tags.back().size(), 1));
    }
    std::ranges::sort(tags);
    outline.push_back(line + join_tokens(tags) + (trim_spaces(text).empty() ? "" : " and text"));
    text.clear();
    is_in_text = line.find("-->") != std::string::npos;
  }
  return outline;
}

}  // namespace

TEST_CASE("a sentence that spans cues is one segment, and each speaker's text is another") {
  const std::string sentence =
      "When the old man came home from the market, he found the door open.";
  CHECK(spelled_sources(DocumentFormat::srt, read_sample("sample.srt")) ==
        Tokens{sentence, "Who is there?", "It is only me.", "The water is <very> <cold> today."});
  CHECK(spelled_sources(DocumentFormat::vtt, read_sample("sample.vtt")) ==
        Tokens{sentence, "Who is there?", "Only the cat & the dog.",
               "The water ^is <very> ^cold today."});
  CHECK(spelled_sources(DocumentFormat::srt,
                        srt_of({"a", "b", "c", "d", "\"e!\"", "[f]", "g", "- h"})) ==
        Tokens{"a b c d", "\"e!\"", "[f]", "g", "h"});
  CHECK(spelled_sources(DocumentFormat::vtt,
                        "WEBVTT\n\n0:01.000 --> 0:02.000\na\n\n0:09.000 --> 0:10.000\nb") ==
        Tokens{"a", "b"});
}

TEST_CASE("a translation is shared among its cues, and leaves none of them empty") {
  CHECK(translated_srt({"<i>When he came home</i>", "<i>it was dark.</i>"},
                       {"Als er kam, war es dunkel."}) ==
        srt_of({"<i>Als er kam,</i>", "<i>war es dunkel.</i>"}));
  CHECK(translated_srt({"Thank you", "very much."}, {"Danke."}) == srt_of({"Danke.", "Danke."}));
  CHECK(translated_srt({"Thank you", "very much."}, {"非常感谢"}) == srt_of({"非常", "感谢"}));
  CHECK(translated_srt({"Hello."}, {" "}) == srt_of({"Hello."}));
  CHECK(translated_srt({"Long."}, {"Dieser Satz ist so lang, dass er zwei Zeilen braucht."}) ==
        srt_of({"Dieser Satz ist so lang,\ndass er zwei Zeilen braucht."}));
}

TEST_CASE("a subtitle's translation never becomes a tag or a timing") {
  CHECK(translated_srt({"a"}, {R"(\<b\> \{\\an8} --\>)"}) == srt_of({"＜b> ｛＼an8} --＞"}));
  const std::string head = "WEBVTT\n\n0:01.000 --> 0:02.000\n";
  CHECK(translate_with(DocumentFormat::vtt, head + "a", answer_with({R"(\<b\> & --\>)"})) ==
        head + "&lt;b&gt; &amp; --&gt;");
}

TEST_CASE("in SRT, what looks like a tag and holds an arrow is text") {
  for (const char* cue : {"If a <b then --> c", "If a {b: then --> c} d"})
    CHECK(translated_srt({cue}, {"1 und 2"}) == srt_of({"1 und 2"}));
}

TEST_CASE("an SRT file may lack numbers and blank lines, but not its timings") {
  CHECK(spelled_sources(
            DocumentFormat::srt,
            "0:0:1,0 --> 0:0:2,0\nA.\n2\n0:0:3.0 --> 0:0:4.0\n\nIn\n1984\n\n3\n0:1:0 --> 0:1:1") ==
        Tokens{"A.", "In 1984"});
  CHECK_THAT(refusal_of(DocumentFormat::srt, srt_of({"a"}) + "2\n00:00:03,000 -> 00:00:04,000\nb"),
             ContainsSubstring("line 6: expected a cue's timing"));
  CHECK_THAT(refusal_of(DocumentFormat::srt, "Plain text"), ContainsSubstring("line 1: expected"));
  CHECK_THAT(refusal_of(DocumentFormat::vtt, srt_of({"a"})),
             ContainsSubstring("must start with WEBVTT"));
  CHECK_THAT(refusal_of(DocumentFormat::vtt, "WEBVTT\n\nstray\ntext"),
             ContainsSubstring("line 3: expected"));
}

TEST_CASE("whatever the translations are, subtitles keep their cues and tags") {
  const DocumentFormat format = GENERATE(DocumentFormat::srt, DocumentFormat::vtt);
  const std::string sample = read_sample("sample." + name_of(format));
  for (unsigned seed = 0; seed < 200; ++seed) {
    CHECK(outline_of_subtitles(translate_with(format, sample, hostile_translator(seed))) ==
          outline_of_subtitles(sample));
  }
}

}  // namespace onmt::test::formats
