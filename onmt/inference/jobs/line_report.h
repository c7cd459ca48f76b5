#pragma once

#include <string>

#include "onmt/inference/engine/translated_line.h"
#include "onmt/inference/translate_options.h"

namespace onmt {

// What the log says of each line, and of them all at the end; in OpenNMT-py's shapes where it has
// them.
class LineReport {
 public:
  // The options outlive this object. `input` names the input in messages.
  LineReport(const TranslateOptions& options, std::string input)
      : options_(options), input_(std::move(input)) {}

  // For each input line, in order.
  void add(std::uint64_t number, const TranslatedLine& line);
  void summarize(double seconds) const;
  // Throws RunError if a line has no result. `budget` describes the memory limit.
  void require_complete(std::string_view budget) const;

 private:
  // Lines of one kind.
  struct Tally {
    std::uint64_t count = 0;
    std::uint64_t first = 0;

    void add(std::uint64_t number) {
      if (count++ == 0) first = number;
    }
  };
  // Of the best translations, or of the references.
  struct Scores {
    std::uint64_t sentences = 0;
    std::uint64_t tokens = 0;
    std::uint64_t end_tokens = 0;
    double score = 0;
    double log_probability = 0;

    void add(const Translation& translation, std::size_t parts, double shown_score);
    void log(std::string_view label) const;
  };

  void note_fate(std::uint64_t number, const TranslatedLine& line);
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
