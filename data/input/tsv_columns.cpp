#include "data/input/tsv_columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <span>

#include "data/base/errors.h"
#include "data/input/tsv_titles.h"

namespace onmt {
namespace {

constexpr std::ptrdiff_t kMostRowsAboveHeader = 6;

// Not a number, date or web address.
bool is_text(const Cell& cell) {
  const auto is_letter = [](unsigned char byte) { return byte >= 0x80 || std::isalpha(byte) != 0; };
  const auto is_digit = [](unsigned char byte) { return std::isdigit(byte) != 0; };
  const std::string_view text = trim_spaces(cell.text);
  const bool is_one_word = text.find(' ') == std::string_view::npos;
  if (is_one_word && text.find("://") != std::string_view::npos) return false;
  const auto letters = std::ranges::count_if(text, is_letter);
  return letters > (is_one_word ? std::ranges::count_if(text, is_digit) : 0);
}

// Most of its filled cells hold text, and not just a few labels.
bool holds_sentences(std::span<const Row> rows, std::size_t column) {
  std::size_t filled = 0;
  std::size_t with_text = 0;
  std::set<std::string_view> distinct;
  for (const Row& row : rows) {
    if (row.filled_cells() < 2 || column >= row.cells.size() || row.cells[column].is_blank())
      continue;
    ++filled;
    with_text += is_text(row.cells[column]) ? 1 : 0;
    distinct.insert(row.cells[column].text);
  }
  return 2 * with_text > filled && (filled == 1 || distinct.size() > std::max(filled / 20, 1UL));
}

class ColumnFinder {
 public:
  // The first row fills two cells or more.
  ColumnFinder(std::span<const Row> rows, std::size_t width, const CorpusInput& input,
               std::string_view name)
      : first_(rows.front()),
        body_(rows.subspan(1)),
        input_(input),
        name_(name),
        width_(width),
        titles_(titles_of(first_, input.languages)) {}

  TsvColumns find() {
    TsvColumns found;
    if (input_.tsv.has_header.value_or(starts_with_header())) {
      found.header = first_;
      width_ = std::max(width_, first_.cells.size());
    }
    const Tokens& chosen = input_.tsv.columns;
    found.width = chosen.empty() ? width_ : kMaxColumns;
    if (!chosen.empty()) {
      found.indices = {column_called(chosen[0]), column_called(chosen[1])};
      if (found.indices.source == found.indices.target) refuse("tsv_columns has one column twice");
    } else {
      if (!found.header) titles_.clear();
      titles_.resize(std::max(titles_.size(), width_));
      found.indices = choose_among(sentence_columns(found.header.has_value()));
      require_fitting_titles(found.indices);
    }
    return found;
  }

 private:
  [[noreturn]] void refuse(std::string_view finding) const {
    Tokens cells;
    for (const Cell& cell : std::span(first_.cells).first(std::min(first_.cells.size(), 12UL))) {
      cells.push_back(fmt::format("{}: '{:.30}'", cells.size() + 1, cell.text));
    }
    throw DataError(fmt::format(
        "{}: {}; set tsv_columns to the source's and the target's, by number or title. Line {} has "
        "{}",
        name_, finding, first_.line, fmt::join(cells, ", ")));
  }

  void require_fitting_titles(BothSides<std::size_t> columns) const {
    for (const Side side : kSides) {
      const Title title = titles_[columns[side]].value_or(Title{});
      const std::string& wanted = input_.languages[side];
      if (!wanted.empty() && !title.language.empty() && title.language != wanted) {
        refuse(fmt::format("{}_lang is {}, and no title says so", side_name(side), wanted));
      }
      if (title.side().value_or(side) != side) refuse("two titles name the same side");
    }
  }

  [[nodiscard]] bool starts_with_header() const {
    if (!std::ranges::all_of(input_.tsv.columns, [](const std::string& word) {
          return parse_number<std::size_t>(word).has_value();
        })) {
      return true;
    }
    const auto is_generic = [](const std::optional<Title>& title) {
      return title && title->language.empty();
    };
    const auto titled = std::ranges::count_if(titles_, &std::optional<Title>::has_value);
    if (tell_columns_apart(titles_) || (titled > 1 && std::ranges::any_of(titles_, is_generic)))
      return true;
    // Or a word stands above a column of numbers.
    for (std::size_t column = 0; width_ > 2 && column < first_.cells.size(); ++column) {
      const auto has_number = [&](const Row& row) {
        return column < row.cells.size() && !row.cells[column].is_blank() &&
               !is_text(row.cells[column]);
      };
      const auto numbers = static_cast<std::size_t>(std::ranges::count_if(body_, has_number));
      if (is_text(first_.cells[column]) && 10 * numbers > 9 * body_.size()) return true;
    }
    return false;
  }

  [[nodiscard]] std::size_t column_called(const std::string& word) const {
    if (const auto number = parse_number<std::size_t>(word)) {
      if (*number < 1 || *number > std::max(width_, first_.cells.size())) {
        refuse(fmt::format("there is no column {}", word));
      }
      return *number - 1;
    }
    const auto has_title = [&](const Cell& cell) {
      return ascii_lower_case(trim_spaces(cell.text)) == ascii_lower_case(word);
    };
    if (const auto count = std::ranges::count_if(first_.cells, has_title); count != 1) {
      refuse(fmt::format("{} columns have the title '{}'", count, word));
    }
    return static_cast<std::size_t>(std::ranges::find_if(first_.cells, has_title) -
                                    first_.cells.begin());
  }

  [[nodiscard]] std::vector<std::size_t> sentence_columns(bool has_header) const {
    if (width_ == 2) return {0, 1};
    const std::span<const Row> data = has_header ? body_ : std::span(&first_, body_.size() + 1);
    std::vector<std::size_t> columns;
    for (std::size_t column = 0; column < width_; ++column) {
      if (holds_sentences(data, column)) columns.push_back(column);
    }
    return columns;
  }

  // Narrows the columns to two by their titles, the surest sign first, and orders them.
  [[nodiscard]] BothSides<std::size_t> choose_among(std::vector<std::size_t> columns) const {
    const std::size_t with_text = columns.size();
    const auto narrow_to = [&](const auto& fits) {
      std::vector<std::size_t> fitting = columns;
      std::erase_if(fitting, [&](std::size_t column) {
        const std::optional<Title>& title = titles_[column];
        return !title || !fits(*title);
      });
      if (fitting.size() == 2) columns = fitting;
    };
    narrow_to([](const Title& title) { return title.by_language.has_value(); });
    // "id" is the code of Indonesian, but seldom means that.
    narrow_to([](const Title& title) {
      return title.side() || (!title.language.empty() && title.language != "id");
    });
    if (columns.size() != 2) {
      refuse(fmt::format("{} of its {} columns hold text", with_text, width_));
    }
    const auto side_of = [&](std::size_t at) {
      return titles_[columns[at]].value_or(Title{}).side();
    };
    const bool is_reversed = side_of(0) == Side::target || side_of(1) == Side::source;
    return is_reversed ? BothSides{columns[1], columns[0]} : BothSides{columns[0], columns[1]};
  }

  const Row& first_;
  std::span<const Row> body_;
  const CorpusInput& input_;
  std::string_view name_;
  std::size_t width_;
  Titles titles_;
};

}  // namespace

TsvColumns find_columns(const std::vector<Row>& rows, const CorpusInput& input,
                        std::string_view name) {
  auto first = std::ranges::find_if(rows, [](const Row& row) { return row.filled_cells() > 1; });
  // An export may put its date, or a row that groups the columns, above the header.
  for (auto row = first;
       input.tsv.has_header != false && row != rows.end() && row - first < kMostRowsAboveHeader;
       ++row) {
    if (!tell_columns_apart(titles_of(*row, input.languages))) continue;
    first = row;
    break;
  }
  if (first != rows.end()) {
    return ColumnFinder({first, rows.end()}, usual_width(rows), input, name).find();
  }
  if (std::ranges::all_of(rows, &Row::is_malformed)) return {};
  throw DataError(
      fmt::format("{}: none of its first {} rows has text in two columns", name, rows.size()));
}

}  // namespace onmt
