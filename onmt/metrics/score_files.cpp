#include "onmt/metrics/score_files.h"

#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <string>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "data/input/text_forms.h"
#include "data/input/unpacker_process.h"
#include "data/input/wmt_markup.h"
#include "onmt/log/log.h"
#include "onmt/metrics/metric.h"
#include "onmt/metrics/translation_counts.h"

namespace onmt {
namespace {

std::string lower_case(std::string_view text) {
  std::string lower;
  icu::UnicodeString::fromUTF8(text).toLower(icu::Locale::getRoot()).toUTF8String(lower);
  return lower;
}

struct ScoredFile {
  LineReader lines;
  SharedWmtDocuments documents;
  FormSurvey survey;

  ScoredFile(const Path& path, WmtPart part, const TextFormat& format)
      : lines(open_source(path), format), documents(unwrap_if_wmt(lines, part, format.on_invalid)) {
    if (documents) log::info("{} is read as {}", lines.name(), kWmtFinding);
  }

  bool next(std::string_view& line) {
    if (!lines.next_valid(line)) return false;
    survey.add(trim_spaces(line));
    return true;
  }

  void warn_of_form() const {
    // BLEU tokenizes the text, as a model's tokenizer does.
    if (const TextForm* form = survey.verdict("bleu")) {
      log::warning("{} looks like {}, and not like plain sentences, so the scores mean little",
                   lines.name(), form->name);
    }
  }
};

void require_paired_ends(LineReader& hypotheses, LineReader& references) {
  for (LineReader* reader : {&hypotheses, &references}) {
    std::string_view ignored;
    while (reader->next_unchecked(ignored)) {
    }
  }
  if (hypotheses.lines_read() != references.lines_read()) {
    throw DataError(fmt::format("{} has {} lines but {} has {}; they must pair up line by line",
                                hypotheses.name(), hypotheses.lines_read(), references.name(),
                                references.lines_read()));
  }
  if (references.lines_read() == 0) {
    throw DataError(fmt::format("{} and {} have no lines, so there is nothing to score",
                                hypotheses.name(), references.name()));
  }
}

TranslationCounts count_files(const ScoreOptions& options) {
  const Path hypothesis_path = options.hypotheses.value_or(kStandardInputPath);
  if (options.hypotheses) require_readable(file_holding(hypothesis_path), "hyp");
  require_readable(file_holding(options.references), "ref");
  if (hypothesis_path == kStandardInputPath && options.references == kStandardInputPath)
    throw UsageError("hyp and ref are both standard input; give a file for one of them");

  ScoredFile references(options.references, WmtPart::reference, options.format);
  ScoredFile hypotheses(hypothesis_path, WmtPart::hypothesis, options.format);
  TranslationCounts counts;
  // Lines stay untidied: sacreBLEU counts a NUL or a stray byte order mark as a character.
  for (std::string_view hypothesis, reference;
       hypotheses.next(hypothesis) && references.next(reference);) {
    if (options.lowercase) {
      counts.add(lower_case(hypothesis), lower_case(reference), options.tokenizer);
    } else {
      counts.add(hypothesis, reference, options.tokenizer);
    }
  }
  require_paired_ends(hypotheses.lines, references.lines);
  require_same_order(hypotheses.documents, references.documents);
  hypotheses.warn_of_form();
  references.warn_of_form();
  return counts;
}

}  // namespace

void score_files(const ScoreOptions& options) {
  const TranslationCounts counts = count_files(options);
  const std::string tokenizer = name_of(options.tokenizer);
  if (counts.lacks_spaces() &&
      (options.tokenizer == BleuTokenizer::v13a || options.tokenizer == BleuTokenizer::none)) {
    log::warning(
        "{} is mostly Chinese or Japanese without spaces, which bleu_tokenizer {} does not cut "
        "into words, so BLEU means little; use zh for Chinese or char for Japanese",
        options.references.string(), tokenizer);
  }
  const nlohmann::ordered_json scores{{"bleu", counts.bleu()},
                                      {"chrf", counts.chrf()},
                                      {"bleu_tokenizer", tokenizer},
                                      {"lowercase", options.lowercase},
                                      {"lines", counts.lines},
                                      {"precisions", counts.precisions()},
                                      {"brevity_penalty", counts.brevity_penalty()},
                                      {"hyp_length", counts.tokens[0].hypothesis},
                                      {"ref_length", counts.tokens[0].reference}};
  File::standard_output().write(scores.dump() + '\n');
}

}  // namespace onmt
