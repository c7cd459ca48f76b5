#include "data/input/tsv_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/input/foreign_files.h"

namespace onmt {
namespace {

// Reads the quoted cell that `rest` starts with, and leaves `rest` after its closing quote, which
// may be on a later line. Returns false if there is none within the limits.
bool read_quoted(LineWindow& lines, std::size_t first_line, std::string_view& rest, Row& row) {
  std::string& text = row.cells.back().text;
  rest.remove_prefix(1);
  while (true) {
    const std::size_t quote = rest.find('"');
    text += rest.substr(0, quote);
    if (quote != std::string_view::npos) {
      rest.remove_prefix(quote + 1);
      if (!rest.starts_with('"')) return true;
      text += '"';
      rest.remove_prefix(1);
      continue;
    }
    const LineWindow::Line* next = lines.peek(first_line + row.lines);
    if (next == nullptr || next->was_too_long || row.lines == kMaxLinesInRow ||
        text.size() + next->text.size() >= kMaxLineBytes) {
      return false;
    }
    text += '\n';
    rest = next->text;
    row.was_repaired |= next->was_repaired;
    ++row.lines;
  }
}

bool holds(std::string_view text, std::string_view any_of) {
  return text.find_first_of(any_of) != std::string_view::npos;
}

// The share of the lines that have a tab, among those that are not blank; 1 if all are blank.
double share_with_tabs(LineWindow& lines) {
  std::size_t with_text = 0;
  std::size_t with_tab = 0;
  for (std::size_t ahead = 0, end = lines.peek_sample(); ahead < end; ++ahead) {
    const std::string& text = lines.peek(ahead)->text;
    with_text += text.find_first_not_of(' ') == std::string::npos ? 0 : 1;
    with_tab += holds(text, "\t") ? 1 : 0;
  }
  return with_text == 0 ? 1 : static_cast<double>(with_tab) / static_cast<double>(with_text);
}

bool gives_one_width(LineWindow& lines, char delimiter) {
  const std::vector<Row> rows = peek_rows(lines, delimiter, /*has_quotes=*/true);
  const std::size_t width = usual_width(rows);
  std::size_t fitting = 0;
  std::size_t others = 0;
  for (const Row& row : rows) {
    const bool has_bare_tab = std::ranges::any_of(
        row.cells, [](const Cell& cell) { return !cell.was_quoted && holds(cell.text, "\t"); });
    // In prose, a space follows each comma.
    if (width > 0 && row.cells.size() == width && !has_bare_tab &&
        !row.cells.back().text.starts_with(' ')) {
      ++fitting;
    } else if (row.is_malformed || has_bare_tab || row.filled_cells() > 1) {
      ++others;
    }
  }
  return fitting > 0 && fitting >= 9 * others && 3 * fitting >= rows.size();
}

// Spreadsheets write semicolons in the countries that write 0,5.
bool has_decimal_commas(LineWindow& lines) {
  const auto is_decimal = [](const Cell& cell) {
    return holds(cell.text, ",") && parse_number<double>(replace_all(cell.text, ",", "."));
  };
  const std::vector<Row> rows = peek_rows(lines, ';', /*has_quotes=*/true);
  return 2 * std::ranges::count_if(
                 rows,
                 [&](const Row& row) { return std::ranges::any_of(row.cells, is_decimal); }) >=
         std::ssize(rows);
}

}  // namespace

LineWindow::LineWindow(NamedSource source, const TextFormat& format)
    : reader_(std::move(source), format) {
  if (format.on_invalid != OnInvalid::error) reader_.skip_long_lines();
  if (starts_as_json(reader_.start()) && !holds(reader_.start(), "\t"))
    throw DataError(
        fmt::format("{} is JSON, and no table; read it with path_jsonl", reader_.name()));
}

const LineWindow::Line* LineWindow::peek(std::size_t ahead) {
  for (std::string_view text; lines_.size() <= ahead;) {
    if (!reader_.next_valid(text)) return nullptr;
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    lines_.push_back(
        {std::string(text), reader_.lines_read(), reader_.was_repaired(), reader_.was_too_long()});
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
  Row row{
      .line = first.number, .was_repaired = first.was_repaired, .was_too_long = first.was_too_long};
  for (std::string_view rest = first.text;; rest.remove_prefix(1)) {
    if (row.cells.size() == kMaxColumns) {
      throw DataError(fmt::format("{}:{}: the row has more than the limit of {} cells",
                                  lines.reader().name(), row.line, kMaxColumns));
    }
    const bool is_quoted = has_quotes && rest.starts_with('"');
    row.cells.push_back({.was_quoted = is_quoted});
    const bool is_closed = !is_quoted || read_quoted(lines, ahead, rest, row);
    const std::string_view bare = rest.substr(0, rest.find(delimiter));
    if (!is_closed || (is_quoted && bare.find_first_not_of(' ') != std::string_view::npos)) {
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

char find_delimiter(LineWindow& lines) {
  const double with_tabs = share_with_tabs(lines);
  if (with_tabs >= 0.9) return '\t';
  const bool has_semicolons = gives_one_width(lines, ';');
  const bool has_commas =
      gives_one_width(lines, ',') && !(has_semicolons && has_decimal_commas(lines));
  if (has_commas != has_semicolons) return has_commas ? ',' : ';';
  // A table with tabs can still have many lines without one: titles, and cells of several lines.
  if (with_tabs >= 0.25) return '\t';
  throw DataError(
      fmt::format("{}: few of its lines have a tab, and {}; save it as tab-separated text, or set "
                  "tsv_delimiter",
                  lines.reader().name(),
                  has_commas ? "both commas and semicolons could divide its columns"
                             : "neither commas nor semicolons divide it into columns"));
}

void QuoteJudge::weigh(const Cell& cell, std::uint64_t line) {
  if (holds(cell.text, "\"") || (cell.was_quoted && cell.text.empty())) {
    (cell.was_quoted ? of_quoting_ : of_literal_quotes_).add(line);
  } else if (cell.was_quoted) {
    ++wrapped_;
    wrapped_without_comma_ += holds(cell.text, ",;") ? 0 : 1;
  } else {
    bare_phrases_ += holds(cell.text, " ") ? 1 : 0;
    bare_with_comma_ += holds(cell.text, ",") ? 1 : 0;
  }
}

std::optional<bool> QuoteJudge::judge(LineWindow& lines, char delimiter) {
  const std::size_t bare_width = usual_width(peek_rows(lines, delimiter, /*has_quotes=*/false));
  std::size_t ahead = 0;
  for (const Row& row : peek_rows(lines, delimiter, /*has_quotes=*/true)) {
    // A quote that reaches over a delimiter or line end is a spreadsheet's, unless its lines are
    // whole rows as they stand.
    bool lines_are_rows = true;
    std::size_t bare_cells = 0;
    for (const std::size_t end = ahead + row.lines; ahead < end; ++ahead) {
      bare_cells = peek_row(lines, ahead, delimiter, /*has_quotes=*/false).cells.size();
      lines_are_rows = lines_are_rows && bare_cells == bare_width;
    }
    if (row.is_malformed) {
      of_literal_quotes_.add(row.line);
    } else if (row.lines > 1 || bare_cells != row.cells.size()) {
      const bool doubles_quotes = std::ranges::any_of(
          row.cells, [](const Cell& cell) { return cell.was_quoted && holds(cell.text, "\""); });
      (lines_are_rows && !doubles_quotes ? of_literal_quotes_ : of_quoting_).add(row.line);
    } else {
      for (const Cell& cell : row.cells) weigh(cell, row.line);
    }
  }

  if (of_quoting_.count > 10 * of_literal_quotes_.count) return true;
  if (of_literal_quotes_.count > 10 * of_quoting_.count) return false;
  if (of_quoting_.count > 0) {
    throw DataError(fmt::format(
        "{}: line {} quotes its cells as a spreadsheet does, but line {} has quotes as plain text; "
        "set tsv_quotes to true or false",
        lines.reader().name(), of_quoting_.first_line, of_literal_quotes_.first_line));
  }
  if (wrapped_ == 0) return std::nullopt;
  // Spreadsheets wrap all text, or just the cells that have a comma.
  return wrapped_ > 2 * bare_phrases_ || (wrapped_without_comma_ == 0 && bare_with_comma_ == 0);
}

}  // namespace onmt
