#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onmt/documents/translator/segment_translator.h"

// What onmt-translate says about segments, in its log and in a JSON report.
namespace onmt {

// docs/documents.md gives the report's format. The command's main thread owns and calls it.
class SegmentReport {
 public:
  // `input` names the input in messages.
  SegmentReport(std::string input, std::optional<Path> file)
      : input_(std::move(input)), file_(std::move(file)) {}

  // Called for each segment, in order.
  void add(const Segment& segment, SegmentOutcome outcome);
  void count_kept_translations(std::size_t count) { kept_ += count; }
  // Logs the summary, and writes the file.
  void finish(double seconds) const;
  // Throws RunError if a segment was too large. `budget` describes the memory limit.
  void require_complete(std::string_view budget) const;

 private:
  struct Reason {
    std::uint64_t count = 0;
    std::string first_place;
  };

  std::string input_;
  std::optional<Path> file_;
  std::uint64_t segments_ = 0;
  std::uint64_t flagged_ = 0;
  std::uint64_t kept_ = 0;
  std::uint64_t remembered_ = 0;
  std::uint64_t terms_ = 0;
  std::map<Flag, Reason> reasons_;
  std::vector<std::string> listed_;  // The first flagged segments, each as JSON.
};

// Replaces an ordinary file whole or not at all, and writes to any other, or to standard output.
void write_result(const std::optional<Path>& path, std::string_view bytes);

}  // namespace onmt
