#include "onmt/metrics/score_files.h"

#include <algorithm>
#include <deque>
#include <string>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/text_forms.h"
#include "data/input/unpacker_process.h"
#include "data/input/wmt_markup.h"
#include "onmt/log/log.h"
#include "onmt/metrics/bootstrap.h"
#include "onmt/metrics/edit_rate.h"
#include "onmt/metrics/score_report.h"

namespace onmt {
namespace {

struct ScoredFile {
  LineReader lines;
  SharedWmtDocuments documents;
  FormSurvey survey;
  std::string_view line;  // Untidied: sacreBLEU counts a NUL or a stray byte order mark.

  ScoredFile(const Path& path, WmtPart part, const TextFormat& format)
      : lines(open_source(path), format), documents(unwrap_if_wmt(lines, part, format.on_invalid)) {
    if (documents) log::info("{} is read as {}", lines.name(), kWmtFinding);
  }

  bool advance() {
    if (!lines.next_valid(line)) return false;
    survey.add(trim_spaces(line));
    return true;
  }

  [[nodiscard]] CutLine cut(const ScoreOptions& options) const {
    CutLine result(options.lowercase ? metric_lower_case(line) : line, options.tokenizer);
    if (options.gives_ter && count_tokens(result.words) > kMaxTerWords) {
      throw DataError(fmt::format(
          "{}:{}: the line has {} words, and TER takes at most {}; split it, or leave out -ter",
          lines.name(), lines.lines_read(), count_tokens(result.words), kMaxTerWords));
    }
    return result;
  }

  void warn_of_form() const {
    // BLEU tokenizes the text, as a model's tokenizer does.
    if (const TextForm* form = survey.verdict("bleu")) {
      log::warning("{} looks like {}, and not like plain sentences, so the scores mean little",
                   lines.name(), form->name);
    }
  }
};

using ScoredFiles = std::deque<ScoredFile>;

void require_scorable_paths(const ScoreOptions& options) {
  for (const Path& path : options.hypotheses) require_readable(file_holding(path), "hyp");
  for (const Path& path : options.references) require_readable(file_holding(path), "ref");
  const auto piped_hypotheses = std::ranges::count(options.hypotheses, Path(kStandardInputPath));
  const auto piped_references = std::ranges::count(options.references, Path(kStandardInputPath));
  if (piped_hypotheses > 0 && piped_references > 0)
    throw UsageError("hyp and ref are both standard input; give a file for one of them");
  if (piped_hypotheses + piped_references > 1) {
    throw UsageError(fmt::format("{} names standard input twice; give a file for one of them",
                                 piped_hypotheses > 0 ? "hyp" : "ref"));
  }
}

void require_paired_ends(LineReader& one, LineReader& other) {
  for (LineReader* reader : {&one, &other}) {
    std::string_view ignored;
    while (reader->next_unchecked(ignored)) {
    }
  }
  if (one.lines_read() != other.lines_read()) {
    throw DataError(fmt::format("{} has {} lines but {} has {}; they must pair up line by line",
                                one.name(), one.lines_read(), other.name(), other.lines_read()));
  }
}

// Reads what is left of the files.
void check_whole_files(ScoredFiles& hypotheses, ScoredFiles& references) {
  std::vector<ScoredFile*> all;
  for (ScoredFile& file : hypotheses) all.push_back(&file);
  for (ScoredFile& file : references) all.push_back(&file);
  LineReader& first = references[0].lines;
  for (ScoredFile* file : all) {
    if (&file->lines != &first) require_paired_ends(file->lines, first);
  }
  if (first.lines_read() == 0) {
    throw DataError(fmt::format("{} and {} have no lines, so there is nothing to score",
                                hypotheses[0].lines.name(), first.name()));
  }
  for (const ScoredFile* one : all) {
    for (const ScoredFile* other : all) require_same_order(one->documents, other->documents);
  }
  for (const ScoredFile* file : all) file->warn_of_form();
}

std::vector<CountedSystem> count_files(const ScoreOptions& options) {
  ScoredFiles references;
  for (const Path& path : options.references)
    references.emplace_back(path, WmtPart::reference, options.format);
  ScoredFiles hypotheses;
  for (const Path& path : options.hypotheses)
    hypotheses.emplace_back(path, WmtPart::hypothesis, options.format);

  std::vector<CountedSystem> systems(hypotheses.size());
  std::vector<std::deque<SystemCounts>> kept_lines(systems.size());
  std::vector<CutLine> cut_references;
  while (std::ranges::all_of(hypotheses, &ScoredFile::advance) &&
         std::ranges::all_of(references, &ScoredFile::advance)) {
    cut_references.clear();
    for (const ScoredFile& file : references) cut_references.push_back(file.cut(options));
    for (std::size_t system = 0; system < systems.size(); ++system) {
      const SystemCounts line =
          SystemCounts::of_line(hypotheses[system].cut(options), cut_references, options.gives_ter);
      systems[system].total += line;
      if (options.resamples) kept_lines[system].push_back(line);
    }
  }
  check_whole_files(hypotheses, references);
  for (std::size_t system = 0; system < systems.size(); ++system) {
    const Path& path = options.hypotheses[system];
    systems[system].name = path == kStandardInputPath ? "-" : path.string();
    if (options.resamples) systems[system].resampled = resample(kept_lines[system]);
  }
  return systems;
}

}  // namespace

void score_files(const ScoreOptions& options) {
  require_scorable_paths(options);
  File::standard_output().write(report_scores(count_files(options), options));
}

}  // namespace onmt
