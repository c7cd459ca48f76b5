#include "data/input/text_forms.h"

#include <cctype>
#include <string>

#include "data/input/foreign_files.h"

namespace onmt {
namespace {

bool contains(std::string_view line, std::string_view part) {
  return line.find(part) != std::string_view::npos;
}

constexpr std::string_view kExtractText =
    "take its text out first, one sentence on each line, or translate it with input_format";

constexpr std::array<TextForm, FormSurvey::kForms> kTextForms{{
    {.name = "SentencePiece's pieces",
     .matches =
         [](std::string_view line) {
           return line.starts_with("\u2581") || contains(line, " \u2581");
         },
     .is_tokenized = true},
    {.name = "BPE's pieces",
     .matches = [](std::string_view line) { return contains(line, "@@ "); },
     .least_share = 0.2,
     .is_tokenized = true},
    {.name = "the OpenNMT Tokenizer's tokens",
     .matches = [](std::string_view line) { return contains(line, "\uFFED"); },
     .is_tokenized = true,
     .suited_tokenizer = "bpe"},
    {.name = "words with features",
     .advice = "those are not implemented, so remove each \uFFE8 and what follows it in the word",
     .matches = [](std::string_view line) { return contains(line, "\uFFE8"); }},
    {.name = "JSON",
     .advice = "a corpus can be read with path_jsonl, and jq -r takes a field out",
     .matches =
         [](std::string_view line) {
           // A record, or a line of an indented document.
           return (starts_as_json(line) && line.ends_with('}')) ||
                  (line.starts_with('"') && starts_as_json('{' + std::string(line))) ||
                  line.find_first_not_of("{}[],") == std::string_view::npos;
         }},
    {.name = "XML or SGML",
     .advice = "a translation memory can be read with path_tmx; of other markup, take the text "
               "out first",
     .matches =
         [](std::string_view line) {
           return line.starts_with('<') && line.ends_with('>') &&
                  (contains(line, "</") || !contains(line, "> "));
         },
     .least_share = 0.7},
    {.name = "a gettext catalogue",
     .advice = kExtractText,
     .matches =
         [](std::string_view line) {
           return line.starts_with("msgid \"") || line.starts_with("msgstr \"");
         },
     .least_share = 0.05},
    {.name = "subtitles",
     .advice = kExtractText,
     .matches =
         [](std::string_view line) {
           return std::isdigit(static_cast<unsigned char>(line[0])) != 0 && contains(line, " --> ");
         },
     .least_share = 0.1},
}};

}  // namespace

void FormSurvey::add(std::string_view line) {
  constexpr std::size_t kSurveyedLines = 1000;
  if (line.empty() || lines_ == kSurveyedLines) return;
  ++lines_;
  for (std::size_t form = 0; form < kForms; ++form)
    matches_[form] += kTextForms[form].matches(line) ? 1U : 0U;
}

const TextForm* FormSurvey::verdict(std::string_view tokenizer) const {
  for (std::size_t index = 0; index < kForms; ++index) {
    const TextForm& form = kTextForms[index];
    if (form.is_tokenized && (tokenizer.empty() || tokenizer == form.suited_tokenizer)) continue;
    if (static_cast<double>(matches_[index]) > form.least_share * static_cast<double>(lines_))
      return &form;
  }
  return nullptr;
}

}  // namespace onmt
