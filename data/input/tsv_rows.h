#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "data/input/line_reader.h"

// Cuts the lines of a table into cells, and detects its delimiter and its style of quotes. What is
// ambiguous is a DataError that names the option to set.
namespace onmt {

inline constexpr std::size_t kMaxColumns = 16384;
inline constexpr std::size_t kMaxLinesInRow = 100;

// A file's lines, with the ability to look ahead before taking them. One thread uses it.
class LineWindow {
 public:
  struct Line {
    std::string text;  // Valid UTF-8.
    std::uint64_t number = 0;
    bool was_repaired = false;
    bool was_too_long = false;  // Its text is then empty.
  };

  // Throws DataError for JSON.
  LineWindow(NamedSource source, const TextFormat& format);

  // The line that is `ahead` lines after the next one, or null past the end. It stays valid until
  // it is taken.
  const Line* peek(std::size_t ahead);
  void take(std::size_t lines);
  // Peeks at up to 1,000 lines or 1 MiB, and returns how many there are.
  std::size_t peek_sample();

  [[nodiscard]] const LineReader& reader() const { return reader_; }

 private:
  LineReader reader_;
  std::deque<Line> lines_;
};

struct Cell {
  std::string text;
  bool was_quoted = false;

  [[nodiscard]] bool is_blank() const { return text.find_first_not_of(' ') == std::string::npos; }
};

struct Row {
  std::vector<Cell> cells;
  std::uint64_t line = 0;  // Where it starts.
  std::size_t lines = 1;
  bool was_repaired = false;
  bool was_too_long = false;
  // A quoted cell does not end where it should. The row then covers one line.
  bool is_malformed = false;

  [[nodiscard]] std::size_t filled_cells() const;
};

// The row that starts at the line `ahead`, which must exist. With `has_quotes`, a cell that starts
// with a quote runs to the next single one, over delimiters and line ends, as spreadsheets write.
Row peek_row(LineWindow& lines, std::size_t ahead, char delimiter, bool has_quotes);

// The rows that start within the lines of peek_sample.
std::vector<Row> peek_rows(LineWindow& lines, char delimiter, bool has_quotes);

// The commonest number of cells among rows that fill two or more; 0 if there are none.
std::size_t usual_width(const std::vector<Row>& rows);

// Returns a tab if most lines have one, or else a comma or semicolon that gives the rows one width.
char find_delimiter(LineWindow& lines);

// Corpus tools write quotes as plain text, while spreadsheets wrap cells in them. This collects the
// evidence for each style.
class QuoteJudge {
 public:
  // Whether cells are quoted, judging by the window's sample and all earlier samples. Returns
  // nothing as long as no cell has held a quote.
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
  // Counts of cells that prove nothing alone, but break a tie.
  std::uint64_t wrapped_ = 0;
  std::uint64_t wrapped_without_comma_ = 0;
  std::uint64_t bare_phrases_ = 0;
  std::uint64_t bare_with_comma_ = 0;
};

}  // namespace onmt
