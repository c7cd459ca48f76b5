#pragma once

#include <optional>
#include <span>
#include <string>

#include "onmt/inference/jobs/job_input.h"
#include "onmt/log/units.h"

// Writing onmt-translate's output, and resuming a job that was stopped.
namespace onmt {

// Throws UsageError unless a job can read its files and write its output, and has the ordinary
// files that resume and part need.
void check_job_files(const TranslateOptions& options, std::span<const Path> checkpoints);

// Throws UsageError if the output is that file.
void require_other_than_output(const Path& input, const TranslateOptions& options);

// Where a job's results go. {output}.job lies beside a file and says what job it is, so that resume
// can refuse to append another's results. A job without resume removes it at its end. The
// command's main thread owns and calls it.
class JobOutput {
 public:
  // With resume, finds how far the job has come. Changes nothing yet. The options outlive it.
  JobOutput(const TranslateOptions& options, std::span<const Path> checkpoints);

  // The input lines that have their results already.
  [[nodiscard]] std::uint64_t lines_done() const { return lines_done_; }

  // Empties the file, or with resume cuts off a half-written result. Throws UsageError unless the
  // lines that the input has passed over are those that the results are for.
  void open(const InputMark& passed);
  // Called with the result of each input line, in order. The text may be held until the next flush.
  void add(std::string_view text, bool has_failed);
  // `reached` is where the input is after the lines that were added.
  void flush(const InputMark& reached);
  void finish();
  // Throws RunError if a line that was done before this invocation has no result.
  void require_earlier_lines() const;

 private:
  // Returns whether it has a list of marks.
  bool read_note(const Path& note);
  void write_note();
  // Counts no more than `most` results.
  void count_results(const Path& output, std::uint64_t most);
  void write_unwritten();

  const TranslateOptions& options_;
  std::string job_;           // The description of this job, as JSON.
  std::optional<Path> note_;  // The .job file, if there can be one.
  std::uint64_t lines_done_ = 0;
  std::uint64_t bytes_done_ = 0;
  std::uint64_t lines_added_ = 0;
  std::uint64_t first_failed_ = 0;  // The job's first line without a result, from 1; 0 is none.
  // An input that is a stream has no size or start to be known by. The .job file then lists the
  // last marks that the job has reached, and a resumed job goes back to the last one within the
  // output.
  bool keeps_marks_ = false;
  std::vector<InputMark> marks_;
  InputMark reached_;
  Stopwatch since_note_;
  std::string unwritten_;
  File file_ = File::standard_output();
};

}  // namespace onmt
