#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "data/input/line_reader.h"

// Cuts the lines of a table into cells.
namespace onmt {

inline constexpr std::size_t kMaxColumns = 16384;
inline constexpr std::size_t kMaxLinesInRow = 100;

// A file's lines, of which some can be looked at before they are taken.
class LineWindow {
 public:
  struct Line {
    std::string text;  // Valid UTF-8.
    std::uint64_t number = 0;
    bool was_repaired = false;
  };

  LineWindow(File file, const TextFormat& format) : reader_(std::move(file), format) {}

  // Null past the end. The line lasts until it is taken.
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
  bool is_malformed = false;  // A quoted cell does not end where it should. It is then one line.

  [[nodiscard]] std::size_t filled_cells() const;
};

// The row that starts at the line `ahead`, which must exist. With `has_quotes`, a cell that starts
// with a quote runs to the next single one, over delimiters and line ends, as spreadsheets write.
Row peek_row(LineWindow& lines, std::size_t ahead, char delimiter, bool has_quotes);

// The rows of peek_sample.
std::vector<Row> peek_rows(LineWindow& lines, char delimiter, bool has_quotes);

// The commonest number of cells among rows that fill two or more; 0 if there are none.
std::size_t usual_width(const std::vector<Row>& rows);

}  // namespace onmt
