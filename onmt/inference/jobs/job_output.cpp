#include "onmt/inference/jobs/job_output.h"

#include <fmt/ranges.h>

#include "data/base/atomic_file.h"
#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20;
constexpr std::string_view kResumeRemedy = "name another output, or leave out resume to start over";

bool is_ordinary(const std::optional<Path>& path) {
  std::error_code missing;
  return path && std::filesystem::is_regular_file(*path, missing);
}

// A file's size and the checksum of its start, which in a checkpoint has the checksums of all
// tensors. Neither changes when the file is copied or moved.
Json identity_of(const std::optional<Path>& path) {
  if (!path || !is_ordinary(path)) return nullptr;
  const File file = File::open(*path);
  return {file.size(),
          checksum(file.read_at(0, std::min<std::uint64_t>(file.size(), kChunkBytes)))};
}

// Some network file systems have no locks, which is no reason to refuse the job.
bool is_held_by_another(File& file) {
  try {
    return !file.lock(/*wait=*/false);
  } catch (const IoError&) {
    return false;
  }
}

std::string describe_job(const TranslateOptions& options, std::span<const Path> checkpoints) {
  Json job(options.deciding);
  for (const Path& checkpoint : checkpoints) job["model"].push_back(identity_of(checkpoint));
  job["src"] = identity_of(options.source);
  job["tgt"] = identity_of(options.targets);
  job["phrase_table"] = identity_of(options.phrase_table);
  if (options.segments) {
    job["glossary"] = identity_of(options.segments->glossary);
    job["memory"] = identity_of(options.segments->memory);
  }
  return job.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

void check_report(const Path& report, std::vector<Path> others, const TranslateOptions& options) {
  if (!path_exists(report)) require_writable_folder(report, "report");
  if (options.output) others.push_back(*options.output);
  if (!options.source) others.emplace_back(kStandardInputPath);
  std::error_code missing;
  for (const Path& other : others) {
    if (is_ordinary(other) ? std::filesystem::equivalent(report, other, missing)
                           : !path_exists(other) && absolute(report).lexically_normal() ==
                                                        absolute(other).lexically_normal()) {
      throw UsageError(fmt::format("report: {} is also an input or the output; name another file",
                                   report.string()));
    }
  }
}

}  // namespace

void check_job_files(const TranslateOptions& options, std::span<const Path> checkpoints) {
  std::vector<Path> inputs;
  const auto require = [&](const std::optional<Path>& path, std::string_view key) {
    if (path) require_readable(inputs.emplace_back(*path), key);
  };
  for (const Path& checkpoint : checkpoints) require(checkpoint, "model");
  require(options.source, "src");
  require(options.targets, "tgt");
  require(options.phrase_table, "phrase_table");
  if (options.segments) {
    require(options.segments->glossary, "glossary");
    require(options.segments->memory, "memory");
    if (const auto& report = options.segments->report) check_report(*report, inputs, options);
  }
  if (options.part.count > 1 && !is_ordinary(options.source))
    throw UsageError("part reads the input twice; name an ordinary file with -src");
  const bool has_output = options.output && path_exists(*options.output);
  if (options.resumes && (!options.output || (has_output && !is_ordinary(options.output))))
    throw UsageError("resume reads the output so far; name an ordinary file with -output");
  if (!options.output) return;
  if (!has_output) require_writable_folder(*options.output, "output");
  if (!options.source) inputs.emplace_back(kStandardInputPath);
  for (const Path& input : inputs) require_other_than_output(input, options);
}

void require_other_than_output(const Path& input, const TranslateOptions& options) {
  std::error_code missing;
  if (options.output && is_ordinary(input) &&
      std::filesystem::equivalent(input, *options.output, missing)) {
    throw UsageError(
        fmt::format("output: {} is also an input, and would be lost; name another file",
                    options.output->string()));
  }
}

JobOutput::JobOutput(const TranslateOptions& options, std::span<const Path> checkpoints)
    : options_(options) {
  if (!options.output) return;
  const Path& output = *options.output;
  // No .job file is put beside a link such as /dev/stdout.
  std::error_code missing;
  const auto kind = std::filesystem::symlink_status(output, missing);
  const Path note = with_suffix(output, ".job");
  if (!exists(kind) || is_regular_file(kind) || options.resumes) {
    note_ = note;
    job_ = describe_job(options, checkpoints);
  }
  keeps_marks_ = !is_ordinary(options.source) || options.source == kStandardInputPath ||
                 (options.targets && !is_ordinary(options.targets));
  if (!options.resumes || !path_exists(output) || File::open(output).size() == 0) return;
  const bool has_marks = read_note(note);
  count_results(output, UINT64_MAX);
  if (has_marks) {
    std::erase_if(marks_, [&](const InputMark& mark) { return mark.lines > lines_done_; });
    count_results(output, marks_.empty() ? 0 : marks_.back().lines);
  } else if (keeps_marks_) {
    log::warning("{} is from an earlier release, so the input cannot be checked against it",
                 note.string());
  }
  if (first_failed_ > lines_done_) first_failed_ = 0;
  log::info("Going on after the {} lines that {} has results for", lines_done_, output.string());
}

bool JobOutput::read_note(const Path& note) {
  bool has_marks = false;
  if (!path_exists(note)) {
    throw UsageError(
        fmt::format("resume: {} is missing, so the output is finished or is not a job's; {}",
                    note.string(), kResumeRemedy));
  }
  std::vector<std::string> changed;
  try {
    const Json now = parse_json(job_);
    const Json stored = parse_json(read_whole_file(note, kChunkBytes));
    first_failed_ = stored.at("first_failed");
    has_marks = stored.contains("marks");
    for (const Json& mark : stored.value("marks", Json::array()))
      marks_.push_back({mark.at(0), mark.at(1)});
    // A later release may have more options, and it leaves those at their defaults out too.
    const Json& before = stored.at("job");
    Json either = now;
    either.update(before);
    for (const auto& [key, value] : either.items()) {
      if (before.value(key, Json()) != now.value(key, Json())) changed.push_back(key);
    }
  } catch (const Json::exception&) {
    throw UsageError(fmt::format("resume: {} is damaged; {}", note.string(), kResumeRemedy));
  }
  if (changed.empty()) return has_marks;
  throw UsageError(
      fmt::format("resume: the output was begun with another {}; repeat the first command, {}",
                  fmt::join(changed, ", "), kResumeRemedy));
}

void JobOutput::write_note() {
  constexpr std::size_t kMostMarks = 64;
  if (!note_) return;
  std::string marks;
  if (keeps_marks_) {
    if (reached_.lines > (marks_.empty() ? 0 : marks_.back().lines)) marks_.push_back(reached_);
    // The first stays, so that an output which has lost much is still checked.
    if (marks_.size() > kMostMarks) marks_.erase(marks_.begin() + 1);
    Json list = Json::array();
    for (const auto& [lines, digest] : marks_) list.push_back({lines, digest});
    marks = ",\"marks\":" + list.dump();
  }
  since_note_ = {};
  try {
    write_atomically(
        *note_, fmt::format("{{\"job\":{},\"first_failed\":{}{}}}\n", job_, first_failed_, marks));
  } catch (const IoError& error) {
    log::warning("{}; this job cannot be resumed", error.what());
    note_.reset();
  }
}

void JobOutput::count_results(const Path& output, std::uint64_t most) {
  bytes_done_ = 0;
  const File file = File::open(output);
  const std::uint64_t size = file.size();
  std::uint64_t lines = 0;
  for (std::uint64_t offset = 0; offset < size; offset += kChunkBytes) {
    const std::string chunk =
        file.read_at(offset, std::min<std::uint64_t>(kChunkBytes, size - offset));
    for (std::size_t end = chunk.find('\n'); end != std::string::npos;
         end = chunk.find('\n', end + 1)) {
      if (lines / options_.output_lines_per_line() == most) break;
      if (++lines % options_.output_lines_per_line() == 0) bytes_done_ = offset + end + 1;
    }
  }
  lines_done_ = lines / options_.output_lines_per_line();
}

void JobOutput::open(const InputMark& passed) {
  if (!options_.output) return;
  if (!marks_.empty() && marks_.back() != passed) {
    throw UsageError(
        fmt::format("resume: the output was begun with another input; repeat the first command, {}",
                    kResumeRemedy));
  }
  reached_ = passed;
  try {
    file_ = File::append(*options_.output);
    if (is_ordinary(options_.output)) {
      if (is_held_by_another(file_))
        throw UsageError(fmt::format("output: another job is writing {}", file_.name()));
      file_.truncate(bytes_done_);
    }
  } catch (const IoError& error) {
    throw UsageError(fmt::format("output: {}", error.what()));
  }
  write_note();
}

void JobOutput::add(std::string_view text, bool has_failed) {
  constexpr std::size_t kBufferBytes = 256 << 10;
  ++lines_added_;
  if (has_failed && first_failed_ == 0) {
    first_failed_ = lines_done_ + lines_added_;
    write_note();
  }
  unwritten_ += text;
  if (unwritten_.size() > kBufferBytes) write_unwritten();
}

void JobOutput::write_unwritten() {
  file_.write(std::exchange(unwritten_, ""));
}

void JobOutput::flush(const InputMark& reached) {
  write_unwritten();
  reached_ = reached;
  // Writing the note waits for the disk, and a pipe may bring one line at a time.
  if (keeps_marks_ && (marks_.empty() || since_note_.seconds() >= 1)) write_note();
}

void JobOutput::finish() {
  if (!note_) return;
  file_.sync();
  if (!options_.resumes) {
    remove_file(*note_);
  } else if (keeps_marks_) {
    write_note();
  }
}

void JobOutput::require_earlier_lines() const {
  if (first_failed_ == 0 || first_failed_ > lines_done_) return;
  throw RunError(
      fmt::format("the job is at its end, but before it was resumed some lines got no result, the "
                  "first being its line {}; see that log",
                  first_failed_));
}

}  // namespace onmt
