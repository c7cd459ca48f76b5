#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "data/input/corpus_format.h"
#include "data/input/tsv_columns.h"
#include "data/input/tsv_rows.h"
#include "data/input/unpacker_process.h"
#include "data/options/fields.h"

// Reads a table that has a pair in each row. tsv_rows.h cuts it into cells, and tsv_columns.h finds
// the sentences among them.
namespace onmt {
namespace {

class TsvReader final : public PairReader {
 public:
  TsvReader(const CorpusInput& input, const TsvOptions& options)
      : PairReader(input.text.on_invalid),
        lines_(open_source(input.files.at(0)), input.text),
        carries_on_(input.text.on_invalid != OnInvalid::error),
        delimiter_(options.delimiter ? *options.delimiter : find_delimiter(lines_)),
        has_quotes_(options.has_quotes) {
    // Sentences contain commas and semicolons, so a table with those delimiters must use quotes.
    if (!has_quotes_) has_quotes_ = delimiter_ == '\t' ? quotes_.judge(lines_, delimiter_) : true;
    columns_ = find_columns(peek_rows(lines_, delimiter_, has_quotes_.value_or(false)), options,
                            input.languages, lines_.reader().name());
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
    if (row_.was_too_long) {
      record.drop_reason = kOverlongLine;
    } else if (columns_.header && belongs_to(*columns_.header)) {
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

  // Whether the current row stands above the header, or repeats it, as in concatenated tables.
  [[nodiscard]] bool belongs_to(const Row& header) const {
    return row_.line < header.line ||
           std::ranges::all_of(
               kSides, [&](Side side) { return cell_of(row_, side) == cell_of(header, side); });
  }

  // What is wrong with the current row, with a remedy; empty if nothing is.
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

Fields<TsvOptions> tsv_fields() {
  return {
      field("tsv_columns", &TsvOptions::columns,
            "The source's column and the target's, by number from 1 or by title. If unset, this "
            "option and the next three are detected from the table."),
      field("tsv_header", &TsvOptions::has_header, "Whether the first row holds titles."),
      field("tsv_quotes", &TsvOptions::has_quotes,
            "Whether cells are quoted as a spreadsheet does it."),
      option_kinds::choice("tsv_delimiter", "", "tab comma semicolon", "What divides the cells.")};
}

void read_tsv_options(const Settings& settings, std::string_view place, CorpusInput& input) {
  TsvOptions options = tsv_fields().read(settings);
  if (!options.columns.empty() && options.columns.size() != 2) {
    throw UsageError(fmt::format("{}: tsv_columns takes two columns, as in [2, 3]", place));
  }
  const std::string delimiter = settings.text_or("tsv_delimiter", "");
  if (delimiter == "tab") options.delimiter = '\t';
  if (delimiter == "comma") options.delimiter = ',';
  if (delimiter == "semicolon") options.delimiter = ';';

  auto& stored = input.stored_options;
  if (options.delimiter) stored["tsv_delimiter"] = fmt::to_string(*options.delimiter);
  if (options.has_header) stored["tsv_header"] = fmt::to_string(*options.has_header);
  if (options.has_quotes) stored["tsv_quotes"] = fmt::to_string(*options.has_quotes);
  if (!options.columns.empty())
    stored["tsv_columns"] = options.columns[0] + '\t' + options.columns[1];
  input.options = std::move(options);
}

std::unique_ptr<PairReader> open_tsv(const CorpusInput& input) {
  return std::make_unique<TsvReader>(
      input, input.options.has_value() ? std::any_cast<TsvOptions>(input.options) : TsvOptions());
}

}  // namespace

const CorpusFormat& tsv_format() {
  static const CorpusFormat format{
      .name = "tsv",
      .path_options = {option_kinds::path("path_tsv", "",
                                          "Instead, a table with a pair in each row.")},
      .own_options = tsv_fields().options(),
      .uses_languages = true,
      .read_options = read_tsv_options,
      .open = open_tsv};
  return format;
}

}  // namespace onmt
