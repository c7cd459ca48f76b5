#include "onmt/metrics/score_files.h"

#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <string>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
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
  if (options.hypotheses) require_readable(hypothesis_path, "hyp");
  require_readable(options.references, "ref");
  if (hypothesis_path == kStandardInputPath && options.references == kStandardInputPath)
    throw UsageError("hyp and ref are both standard input; give a file for one of them");

  LineReader references(File::open(options.references), options.format);
  LineReader hypotheses(File::open(hypothesis_path), options.format);
  TranslationCounts counts;
  // Lines stay untidied: sacreBLEU counts a NUL or a stray byte order mark as a character.
  for (std::string_view hypothesis, reference;
       hypotheses.next_valid(hypothesis) && references.next_valid(reference);) {
    if (options.lowercase) {
      counts.add(lower_case(hypothesis), lower_case(reference), options.tokenizer);
    } else {
      counts.add(hypothesis, reference, options.tokenizer);
    }
  }
  require_paired_ends(hypotheses, references);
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
