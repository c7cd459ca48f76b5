#include "data/input/tsv_columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <span>

#include "data/errors.h"
#include "data/input/languages.h"

namespace onmt {
namespace {

constexpr std::string_view kSourceWords = "source src original input";
constexpr std::string_view kTargetWords = "target tgt trg translation translated output";
constexpr std::string_view kOtherWords = "text sentence segment string language lang";

constexpr std::ptrdiff_t kMostRowsAboveHeader = 6;

// What a cell says if it is the title of a column of text.
struct Title {
  std::optional<Side> side;
  std::string language;
};

bool lists(std::string_view words, const std::string& word) {
  return std::ranges::count(split_tokens(words), word) > 0;
}

std::optional<Title> read_title(const Cell& cell, const BothSides<std::string>& languages) {
  constexpr std::size_t kLongestTitle = 60;
  if (cell.text.size() > kLongestTitle || cell.is_blank()) return std::nullopt;
  for (const Side side : kSides) {
    if (match_language(languages[side], trim_spaces(cell.text)) == LanguageMatch::exact) {
      return Title{.side = side};
    }
  }
  std::string spaced = ascii_lower_case(cell.text);
  std::ranges::replace_if(
      spaced,
      [](char byte) { return std::string_view("_-()[]:*").find(byte) != std::string::npos; }, ' ');
  const Tokens words = split_tokens(spaced);
  Title title;
  for (const std::string& word : words) {
    const bool is_region = !title.language.empty() && word.size() == 2;
    if (lists(kSourceWords, word)) {
      title.side = Side::source;
    } else if (lists(kTargetWords, word)) {
      title.side = Side::target;
    } else if (!is_region && !lists(kOtherWords, word)) {
      title.language = language_code_of(word);
      if (title.language.empty()) return std::nullopt;
    }
  }
  const auto is_language_of = [&](Side side) {
    return match_language(languages[side], title.language) != LanguageMatch::none;
  };
  if (!title.language.empty() && is_language_of(Side::source) != is_language_of(Side::target)) {
    title.side = is_language_of(Side::source) ? Side::source : Side::target;
  }
  return words.empty() ? std::nullopt : std::optional(title);
}

using Titles = std::vector<std::optional<Title>>;

Titles titles_of(const Row& row, const BothSides<std::string>& languages) {
  Titles titles;
  for (const Cell& cell : row.cells) titles.push_back(read_title(cell, languages));
  return titles;
}

// Two sides or two languages, unlike the pair "German", "Deutsch".
bool tell_columns_apart(const Titles& titles) {
  std::set<Side> sides;
  std::set<std::string> languages;
  for (const std::optional<Title>& title : titles) {
    if (title && title->side) sides.insert(*title->side);
    if (title && !title->language.empty()) languages.insert(title->language);
  }
  return sides.size() > 1 || languages.size() > 1;
}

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

// Those that hold text in most of their filled cells.
std::vector<std::size_t> text_columns(std::span<const Row> rows, std::size_t width) {
  std::vector<std::ptrdiff_t> lead(width);
  for (const Row& row : rows) {
    if (row.filled_cells() < 2) continue;
    for (std::size_t column = 0; column < std::min(width, row.cells.size()); ++column) {
      if (!row.cells[column].is_blank()) lead[column] += is_text(row.cells[column]) ? 1 : -1;
    }
  }
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < width; ++column) {
    if (lead[column] > 0) columns.push_back(column);
  }
  return columns;
}

class ColumnFinder {
 public:
  // The first row fills two cells or more.
  ColumnFinder(std::span<const Row> rows, std::size_t width, const CorpusInput& input,
               std::string_view name)
      : first_(rows.front()), body_(rows.subspan(1)), input_(input), name_(name), width_(width), titles_(titles_of(first_, input.languages)) {}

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
    } else if (const auto titled = by_titles(); found.header && titled) {
      found.indices = *titled;
    } else if (width_ > 2) {
      found.indices = by_content(found.header.has_value());
    }
    if (found.header && chosen.empty()) require_wanted_languages(found.indices);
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

  void require_wanted_languages(BothSides<std::size_t> columns) const {
    for (const Side side : kSides) {
      const std::string& wanted = input_.languages[side];
      const auto title = columns[side] < titles_.size() ? titles_[columns[side]] : std::nullopt;
      // A title's language is a two-letter code.
      if (!title || title->language.empty() || wanted.substr(0, wanted.find_first_of("-_")).size() != 2 ||
          match_language(wanted, title->language) != LanguageMatch::none) {
        continue;
      }
      refuse(fmt::format("{}_lang is {}, and no title says so", side_name(side), wanted));
    }
  }

  [[nodiscard]] bool starts_with_header() const {
    if (!std::ranges::all_of(input_.tsv.columns, [](const std::string& word) {
          return parse_number<std::size_t>(word).has_value();
        })) {
      return true;
    }
    const auto is_generic = [](const std::optional<Title>& title) { return title && title->language.empty(); };
    const auto titled = std::ranges::count_if(titles_, &std::optional<Title>::has_value);
    if (tell_columns_apart(titles_) || (titled > 1 && std::ranges::any_of(titles_, is_generic))) return true;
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

  [[nodiscard]] std::optional<BothSides<std::size_t>> by_titles() const {
    BothSides<std::vector<std::size_t>> of_side;
    std::vector<std::size_t> titled;
    for (std::size_t column = 0; column < titles_.size(); ++column) {
      const std::optional<Title>& title = titles_[column];
      // "id" is also the code of Indonesian.
      if (!title || (!title->side && title->language == "id" && width_ > 2)) continue;
      titled.push_back(column);
      if (title->side) of_side[*title->side].push_back(column);
    }
    if (of_side.source.size() == 1 && of_side.target.size() == 1) {
      return BothSides{of_side.source[0], of_side.target[0]};
    }
    if (titled.size() != 2) return std::nullopt;
    const bool is_reversed =
        of_side.source == std::vector{titled[1]} || of_side.target == std::vector{titled[0]};
    return is_reversed ? BothSides{titled[1], titled[0]} : BothSides{titled[0], titled[1]};
  }

  [[nodiscard]] BothSides<std::size_t> by_content(bool has_header) const {
    const std::span<const Row> data = has_header ? body_ : std::span(&first_, body_.size() + 1);
    const std::vector<std::size_t> columns = text_columns(data, width_);
    if (columns.size() != 2) {
      refuse(fmt::format("{} of its {} columns hold text", columns.size(), width_));
    }
    return {columns[0], columns[1]};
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
  for (auto row = first; input.tsv.has_header != false && row != rows.end() && row - first < kMostRowsAboveHeader; ++row) {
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
