#pragma once

#include <string>

#include "onmt/inference/engine/request.h"
#include "onmt/inference/jobs/translate_options.h"

// What onmt-translate writes about each response, in its output and in its log.
namespace onmt {

// The output for input line `number`: output_lines_per_line() lines, each with its line break.
// docs/translation.md gives the formats.
std::string format_line(std::uint64_t number, const Response& line,
                        const TranslateOptions& options);

// Logs each line's warnings and a summary at the end, in OpenNMT-py's words where it has them. The
// command's main thread owns and calls it.
class LineReport {
 public:
  // The options outlive this object. `input` names the input in messages.
  LineReport(const TranslateOptions& options, std::string input)
      : options_(options), input_(std::move(input)) {}

  // Called for each input line, in order.
  void add(std::uint64_t number, const Response& line);
  void summarize(double seconds) const;
  // Throws RunError if a line has no result. `budget` describes the memory limit.
  void require_complete(std::string_view budget) const;

 private:
  // How many lines had something happen to them, and the number of the first.
  struct Tally {
    std::uint64_t count = 0;
    std::uint64_t first = 0;

    void add(std::uint64_t number) {
      if (count++ == 0) first = number;
    }
  };
  // Sums over the best translations, or over the references.
  struct Scores {
    std::uint64_t sentences = 0;
    std::uint64_t tokens = 0;
    std::uint64_t end_tokens = 0;
    double score = 0;
    double log_probability = 0;

    void add(const Translation& translation, std::size_t parts, double shown_score);
    void log(std::string_view label) const;
  };

  void note_fate(std::uint64_t number, const Response& line);
  void warn_of_quality() const;

  const TranslateOptions& options_;
  std::string input_;
  std::uint64_t lines_ = 0;
  std::uint64_t source_tokens_ = 0;
  std::uint64_t unknown_tokens_ = 0;
  Scores predicted_, gold_;
  Tally split_, cropped_, too_long_, out_of_memory_, looped_, cut_off_;
};

}  // namespace onmt
