#include "data/input/tsv_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "data/base/errors.h"

namespace onmt {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

// Reads the quoted cell that `rest` starts with, and leaves `rest` after its closing quote, which
// may be on a later line. Returns false if there is none within the limits.
bool read_quoted(LineWindow& lines, std::size_t first_line, std::string_view& rest, Row& row) {
  std::string& text = row.cells.back().text;
  rest.remove_prefix(1);
  while (true) {
    const std::size_t quote = rest.find('"');
    text += rest.substr(0, quote);
    if (quote != kNone) {
      rest.remove_prefix(quote + 1);
      if (!rest.starts_with('"')) return true;
      text += '"';
      rest.remove_prefix(1);
      continue;
    }
    const LineWindow::Line* next = lines.peek(first_line + row.lines);
    if (next == nullptr || row.lines == kMaxLinesInRow ||
        text.size() + next->text.size() >= kMaxLineBytes) {
      return false;
    }
    text += '\n';
    rest = next->text;
    row.was_repaired |= next->was_repaired;
    ++row.lines;
  }
}

}  // namespace

const LineWindow::Line* LineWindow::peek(std::size_t ahead) {
  for (std::string_view text; lines_.size() <= ahead;) {
    if (!reader_.next_valid(text)) return nullptr;
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    lines_.push_back({std::string(text), reader_.lines_read(), reader_.was_repaired()});
  }
  return &lines_[ahead];
}

void LineWindow::take(std::size_t lines) {
  for (; lines > 0; --lines) lines_.pop_front();
}

std::size_t LineWindow::peek_sample() {
  std::size_t count = 0;
  for (std::size_t bytes = 0; count < 1000 && bytes < kMaxLineBytes; ++count) {
    const Line* line = peek(count);
    if (line == nullptr) break;
    bytes += line->text.size();
  }
  return count;
}

std::size_t Row::filled_cells() const {
  return cells.size() - static_cast<std::size_t>(std::ranges::count_if(cells, &Cell::is_blank));
}

Row peek_row(LineWindow& lines, std::size_t ahead, char delimiter, bool has_quotes) {
  const LineWindow::Line& first = *lines.peek(ahead);
  Row row{.line = first.number, .was_repaired = first.was_repaired};
  for (std::string_view rest = first.text;; rest.remove_prefix(1)) {
    if (row.cells.size() == kMaxColumns) {
      throw DataError(fmt::format("{}:{}: the row has more than the limit of {} cells",
                                  lines.reader().name(), row.line, kMaxColumns));
    }
    const bool is_quoted = has_quotes && rest.starts_with('"');
    row.cells.push_back({.was_quoted = is_quoted});
    const bool is_closed = !is_quoted || read_quoted(lines, ahead, rest, row);
    const std::string_view bare = rest.substr(0, rest.find(delimiter));
    if (!is_closed || (is_quoted && bare.find_first_not_of(' ') != kNone)) {
      return {.line = first.number, .is_malformed = true};
    }
    row.cells.back().text += bare;
    rest.remove_prefix(bare.size());
    if (rest.empty()) return row;
  }
}

std::vector<Row> peek_rows(LineWindow& lines, char delimiter, bool has_quotes) {
  std::vector<Row> rows;
  for (std::size_t ahead = 0, end = lines.peek_sample(); ahead < end; ahead += rows.back().lines) {
    rows.push_back(peek_row(lines, ahead, delimiter, has_quotes));
  }
  return rows;
}

std::size_t usual_width(const std::vector<Row>& rows) {
  std::map<std::size_t, std::size_t> rows_by_width{{0, 0}};
  for (const Row& row : rows) {
    if (row.filled_cells() >= 2) ++rows_by_width[row.cells.size()];
  }
  return std::ranges::max_element(rows_by_width, {}, [](auto entry) { return entry.second; })
      ->first;
}

}  // namespace onmt
