#pragma once

#include <memory>
#include <span>
#include <vector>

#include "onmt/documents/base/document.h"
#include "onmt/inference/jobs/segment_job.h"

// Translates one document, and resumes that.
namespace onmt {

// The output appears whole at the end. Until then {output}.segments has a line for each segment
// that is done, and is resumed as the output of a job of lines is. The command's main thread owns
// and calls it.
class DocumentJob {
 public:
  // Reads the document, and with resume what has been done. Changes nothing yet. The options
  // outlive this object.
  DocumentJob(const TranslateOptions& options, std::span<const Path> checkpoints,
              const MemoryBudget& budget);

  void translate(SegmentJob& job);
  // Writes the output and the report, in the memory that the model has had, so free that first.
  // Throws RunError afterwards if a segment was too large.
  void finish();

 private:
  void read_journal();

  const TranslateOptions& options_;
  std::string budget_;  // For messages.
  std::string name_;
  std::unique_ptr<Document> document_;
  TranslateOptions of_journal_;
  Path journal_path_;
  std::unique_ptr<JobOutput> journal_;    // Null unless the output is a file.
  std::vector<SegmentOutcome> outcomes_;  // Of the segments that are done.
  double seconds_ = 0;
};

}  // namespace onmt
