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

LineReader open_scored(const Path& path, WmtPart part, const TextFormat& format) {
  LineReader reader(open_source(path), format);
  if (unwrap_if_wmt(reader, part, format.on_invalid))
    log::info("{} is read as {}", reader.name(), kWmtFinding);
  return reader;
}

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

  LineReader references = open_scored(options.references, WmtPart::reference, options.format);
  LineReader hypotheses = open_scored(hypothesis_path, WmtPart::hypothesis, options.format);
  FormSurvey survey;
  TranslationCounts counts;
  // Lines stay untidied: sacreBLEU counts a NUL or a stray byte order mark as a character.
  for (std::string_view hypothesis, reference;
       hypotheses.next_valid(hypothesis) && references.next_valid(reference);) {
    survey.add(trim_spaces(reference));
    if (options.lowercase) {
      counts.add(lower_case(hypothesis), lower_case(reference), options.tokenizer);
    } else {
      counts.add(hypothesis, reference, options.tokenizer);
    }
  }
  require_paired_ends(hypotheses, references);
  // BLEU tokenizes the text, as a model's tokenizer does.
  if (const TextForm* form = survey.verdict("bleu")) {
    log::warning("{} looks like {}, and not like plain sentences, so the scores mean little",
                 references.name(), form->name);
  }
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
