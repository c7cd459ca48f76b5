#pragma once

#include <optional>
#include <span>
#include <string>

#include "onmt/recipe/translate_options.h"

namespace onmt {

// Throws UsageError unless a job can read its files and write its output, and has the ordinary
// files that resume and part need.
void check_job_files(const TranslateOptions& options, std::span<const Path> checkpoints);

// Where a job's results go. Until a file is whole, {output}.unfinished lies beside it and says what
// job it is, so that resume can refuse to append another's results.
class JobOutput {
 public:
  // With resume, finds how far the job has come. Changes nothing yet. The options outlive it.
  JobOutput(const TranslateOptions& options, std::span<const Path> checkpoints);

  // The input lines that have their results already.
  [[nodiscard]] std::uint64_t lines_done() const { return lines_done_; }

  // Empties the file, or with resume cuts off a half-written result.
  void open();
  void write(std::string_view text);
  void finish();

 private:
  void require_same_job(const Path& note) const;
  void count_results(const Path& output);

  const TranslateOptions& options_;
  std::string job_;  // JSON.
  std::optional<Path> note_;
  std::uint64_t lines_done_ = 0;
  std::uint64_t bytes_done_ = 0;
  File file_ = File::standard_output();
};

}  // namespace onmt
