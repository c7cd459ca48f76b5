#pragma once

#include <optional>
#include <string>

#include "data/input/line_reader.h"
#include "onmt/decode/translator.h"

namespace onmt {

// A line's n_best lines of output. A translation that is missing is blank, with a score of -inf.
std::string format_translations(const Translations& translations, const TranslateOptions& options);

// What verbose and tgt add to the log, in OpenNMT-py's shapes.
class LineReport {
 public:
  // Both outlive this object.
  LineReport(const TranslateOptions& options, Translator& translator);

  // For each input line, in order.
  void add(const std::string& line, const Translations& translations);
  // Throws RunError if the references had another number of lines.
  void finish();

 private:
  Translator& translator_;
  bool is_verbose_;
  std::optional<LineReader> references_;
  std::uint64_t lines_ = 0;
  std::uint64_t gold_lines_ = 0;
  std::uint64_t gold_tokens_ = 0;  // With end tokens.
  double gold_score_ = 0;
};

}  // namespace onmt
