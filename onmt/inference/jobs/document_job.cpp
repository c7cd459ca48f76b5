#include "onmt/inference/jobs/document_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "data/base/checksum.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/inference/jobs/within_budget.h"
#include "onmt/log/progress_bar.h"

namespace onmt {
namespace {

// A target is a list of its texts and, for each other inline, its index in the source.
std::string journal_line(const Segment& segment, const SegmentOutcome& outcome) {
  Json line{{"flags", Json::array()}, {"remembered", outcome.remembered}, {"terms", outcome.terms}};
  for (const Flag flag : outcome.flags) line["flags"].push_back(name_of(flag));
  if (!segment.target) return line.dump() + '\n';
  std::map<std::pair<Inline::Kind, std::size_t>, std::size_t> indices;
  for (std::size_t index = 0; const Inline& piece : segment.source)
    indices[{piece.kind, piece.id}] = index++;
  Json& target = line["target"] = Json::array();
  for (const Inline& piece : *segment.target) {
    target.push_back(piece.kind == Inline::Kind::text ? Json(piece.text)
                                                      : Json(indices.at({piece.kind, piece.id})));
  }
  return line.dump() + '\n';
}

SegmentOutcome read_journal_line(std::string_view text, Segment& segment) {
  const Json line = parse_json(text);
  SegmentOutcome outcome{.remembered = line.at("remembered"), .terms = line.at("terms")};
  for (const Json& name : line.at("flags"))
    outcome.flags.insert(value_named<Flag>(name.get<std::string>()));
  if (!line.contains("target")) return outcome;
  Inlines& target = segment.target.emplace();
  for (const Json& piece : line.at("target"))
    target.push_back(piece.is_string() ? Inline{.text = piece} : segment.source.at(piece));
  return outcome;
}

// The formats' libraries do not survive a failed allocation, so the room is checked beforehand.
std::unique_ptr<Document> read_document(const TranslateOptions& options, const std::string& name,
                                        const MemoryBudget& budget) {
  const SegmentOptions& own = options.of_segments();
  DocumentSource source{.name = name,
                        .target_language = own.languages.target,
                        .retranslates = own.retranslates,
                        .encoding = options.source_format.encoding};
  const std::uint64_t needed = within_budget(budget, "src", name, [&] {
    source.bytes = read_whole_file(options.source.value_or(kStandardInputPath), kMostDocumentBytes);
    return document_memory_bound(own.format, source);
  });
  const std::uint64_t held = resident_bytes() + compute_overhead_bytes();
  if (budget.is_for_host() && needed > budget.left_beside(held)) {
    throw UsageError(fmt::format("src: {} does not fit in {}; give it {}, or split the file", name,
                                 budget.describe(),
                                 format_bytes(budget.other_bytes(held) + needed)));
  }
  return open_document(own.format, std::move(source));
}

// It tells one input from another, also on a pipe or if a release cuts segments differently.
std::string digest_of(std::span<const Segment> segments) {
  std::uint64_t digest = 0;
  for (const Segment& segment : segments) {
    for (const Inline& piece : segment.source) digest = wide_checksum(piece.text, digest + 1)[0];
    ++digest;
  }
  return std::to_string(digest);
}

}  // namespace

DocumentJob::DocumentJob(const TranslateOptions& options, std::span<const Path> checkpoints,
                         const MemoryBudget& budget)
    : options_(options),
      budget_(budget.describe()),
      name_(options.source ? options.source->string() : "standard input"),
      document_(read_document(options, name_, budget)),
      of_journal_(options) {
  if (!options.output) return;
  std::error_code missing;
  const auto kind = std::filesystem::symlink_status(*options.output, missing);
  if (exists(kind) && !is_regular_file(kind) && !options.resumes) return;
  const Path& path = journal_path_ = with_suffix(*options.output, ".segments");
  if (options.resumes && exists(kind) && !path_exists(path)) {
    throw UsageError(
        fmt::format("resume: {} is missing, so the output is finished or is not a job's; name "
                    "another output, or leave out resume to start over",
                    path.string()));
  }
  of_journal_.output = path;
  of_journal_.deciding["text"] = {digest_of(document_->segments)};
  check_job_files(of_journal_, checkpoints);
  journal_ = std::make_unique<JobOutput>(of_journal_, checkpoints);
  if (journal_->lines_done() > 0) read_journal();
}

void DocumentJob::read_journal() {
  LineReader lines(File::open(journal_path_));
  lines.allow_lines_of(kMostDocumentBytes);
  try {
    for (std::string_view line;
         outcomes_.size() < journal_->lines_done() && lines.next_valid(line);)
      outcomes_.push_back(read_journal_line(line, document_->segments.at(outcomes_.size())));
  } catch (const std::exception&) {
    throw UsageError(fmt::format("resume: {}:{} is damaged; leave out resume to start over",
                                 lines.name(), lines.lines_read()));
  }
}

void DocumentJob::translate(SegmentJob& job) {
  if (journal_) journal_->open({.lines = outcomes_.size()});
  const std::span<Segment> left = std::span(document_->segments).subspan(outcomes_.size());
  ProgressBar bar;
  std::size_t done = 0;
  const auto take = [&](std::span<Segment> some, std::vector<SegmentOutcome> outcomes) {
    for (auto outcome = outcomes.begin(); const Segment& segment : some) {
      if (journal_) journal_->add(journal_line(segment, *outcome), /*has_failed=*/false);
      outcomes_.push_back(std::move(*outcome++));
    }
    if (journal_) journal_->flush({.lines = outcomes_.size()});
    done += some.size();
    bar.update(
        bar.seconds_spent() * static_cast<double>(left.size() - done) / static_cast<double>(done),
        fmt::format("{} segments", outcomes_.size()));
  };
  as_started_work([&] { job.translate_segments(left, take); });
  seconds_ = bar.seconds_spent();
}

void DocumentJob::finish() {
  write_result(options_.output, document_->render());
  SegmentReport report(name_, options_.of_segments().report);
  report.count_kept_translations(document_->kept_translations);
  for (auto outcome = outcomes_.begin(); const Segment& segment : document_->segments)
    report.add(segment, std::move(*outcome++));
  report.finish(seconds_);
  if (journal_) journal_->finish();
  if (journal_ && !options_.resumes) remove_file(journal_path_);
  report.require_complete(budget_);
}

}  // namespace onmt
