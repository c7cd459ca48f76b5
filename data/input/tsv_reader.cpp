#include "data/input/tsv_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/input/tsv_columns.h"
#include "data/input/tsv_dialect.h"

namespace onmt {
namespace {

class TsvReader final : public PairReader {
 public:
  explicit TsvReader(const CorpusInput& input)
      : PairReader(input.text.on_invalid),
        lines_(File::open(input.files.at(0)), input.text),
        carries_on_(input.text.on_invalid != OnInvalid::error),
        delimiter_(input.tsv.delimiter ? *input.tsv.delimiter : find_delimiter(lines_)),
        has_quotes_(input.tsv.has_quotes) {
    // Sentences hold commas, so such a table cannot do without quotes.
    if (!has_quotes_) has_quotes_ = delimiter_ == '\t' ? quotes_.judge(lines_, delimiter_) : true;
    columns_ = find_columns(peek_rows(lines_, delimiter_, has_quotes_.value_or(false)), input,
                            lines_.reader().name());
  }

  [[nodiscard]] double share_read() const override { return lines_.reader().share_read(); }

  [[nodiscard]] std::uint64_t inner_returns() const override {
    return lines_.reader().inner_returns();
  }

  [[nodiscard]] std::string findings() const override {
    std::string text = fmt::format("columns {} and {} of a table", columns_.indices.source + 1,
                                   columns_.indices.target + 1);
    if (delimiter_ != '\t') text += fmt::format(" divided by '{}'", delimiter_);
    if (has_quotes_) text += *has_quotes_ ? ", cells in quotes" : ", quotes as plain text";
    if (!columns_.header) return text + ", no header";
    return text + fmt::format(", header on line {}: from '{:.40}' to '{:.40}'",
                              columns_.header->line, cell_of(*columns_.header, Side::source),
                              cell_of(*columns_.header, Side::target));
  }

 protected:
  std::optional<Record> read() override {
    if (!take_row()) return std::nullopt;
    if (columns_.header && row_.line == columns_.header->line && !take_row()) return std::nullopt;
    Record record{.pair = {row_.line, cell_of(row_, Side::source), cell_of(row_, Side::target)},
                  .was_repaired = row_.was_repaired};
    if (columns_.header && belongs_to(*columns_.header)) {
      record.drop_reason = kTableHeader;
    } else if (const std::string flaw = find_flaw(); !flaw.empty()) {
      if (!carries_on_) {
        throw DataError(fmt::format("{}:{}: {}, or set on_invalid to skip such rows",
                                    lines_.reader().name(), row_.line, flaw));
      }
      record.drop_reason = kMalformedRow;
    }
    return record;
  }

 private:
  bool take_row() {
    const LineWindow::Line* line = lines_.peek(0);
    if (line == nullptr) return false;
    if (!has_quotes_ && line->text.find('"') != std::string::npos) {
      has_quotes_ = quotes_.judge(lines_, delimiter_).value_or(false);
    }
    row_ = peek_row(lines_, 0, delimiter_, has_quotes_.value_or(false));
    lines_.take(row_.lines);
    return true;
  }

  [[nodiscard]] std::string_view cell_of(const Row& row, Side side) const {
    const std::size_t column = columns_.indices[side];
    // Spreadsheets may leave out the empty cells at the end of a row.
    return column < row.cells.size() ? std::string_view(row.cells[column].text) : "";
  }

  // Joining tables repeats it.
  [[nodiscard]] bool belongs_to(const Row& header) const {
    return row_.line < header.line ||
           std::ranges::all_of(
               kSides, [&](Side side) { return cell_of(row_, side) == cell_of(header, side); });
  }

  // The finding and a remedy; empty if the row is sound.
  [[nodiscard]] std::string find_flaw() const {
    if (row_.is_malformed) {
      return fmt::format(
          "a cell starts with a quote, but does not end with one within {} lines; set tsv_quotes "
          "to false if quotes are plain text",
          kMaxLinesInRow);
    }
    const auto extra = std::span(row_.cells).subspan(std::min(columns_.width, row_.cells.size()));
    if (std::ranges::all_of(extra, &Cell::is_blank)) return "";
    return fmt::format(
        "the row has {} cells where most have {}, so a sentence may hold the delimiter; set "
        "tsv_columns if later cells do not matter",
        row_.cells.size(), columns_.width);
  }

  LineWindow lines_;
  bool carries_on_;
  char delimiter_;
  QuoteJudge quotes_;
  std::optional<bool> has_quotes_;
  TsvColumns columns_;
  Row row_;
};

}  // namespace

std::unique_ptr<PairReader> open_tsv(const CorpusInput& input) {
  return std::make_unique<TsvReader>(input);
}

}  // namespace onmt
