#pragma once

#include <cstdint>
#include <optional>

#include "data/input/tsv_rows.h"

// Tells how a table is written. What is ambiguous is a DataError that names the option to set.
namespace onmt {

// A tab, or a comma or semicolon that gives the rows one width.
char find_delimiter(LineWindow& lines);

// Corpus tools write quotes as they are, and spreadsheets wrap cells in them. This collects the
// signs of each.
class QuoteJudge {
 public:
  // Whether cells are quoted, by the window's sample and all earlier ones. Nothing while no cell
  // holds a quote.
  std::optional<bool> judge(LineWindow& lines, char delimiter);

 private:
  struct Signs {
    std::uint64_t count = 0;
    std::uint64_t first_line = 0;

    void add(std::uint64_t line) {
      if (count++ == 0) first_line = line;
    }
  };

  void weigh(const Cell& cell, std::uint64_t line);

  Signs of_literal_quotes_;
  Signs of_quoting_;
  // Cells that prove nothing alone.
  std::uint64_t wrapped_ = 0;
  std::uint64_t wrapped_without_comma_ = 0;
  std::uint64_t bare_phrases_ = 0;
  std::uint64_t bare_with_comma_ = 0;
};

}  // namespace onmt
