#include "data/input/tsv_columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <span>

#include "data/base/errors.h"
#include "data/base/text.h"
#include "data/base/unicode.h"
#include "data/input/languages.h"

namespace onmt {
namespace {

constexpr std::string_view kSourceWords = "source src original input";
constexpr std::string_view kTargetWords = "target tgt trg translation translated output";
constexpr std::string_view kOtherWords = "text sentence segment string language lang";
constexpr std::size_t kLongestTitle = 60;

bool lists(std::string_view words, const std::string& word) {
  return std::ranges::count(split_tokens(words), ascii_lower_case(word)) > 0;
}

// What a cell says if it reads like the title of a column of sentences.
struct Title {
  std::optional<Side> by_language;  // It names that side's language.
  std::optional<Side> by_word;      // It says "source" or the like.
  std::string language;             // The language that it names, even if it is neither side's.

  [[nodiscard]] std::optional<Side> side() const { return by_language ? by_language : by_word; }
};

using Titles = std::vector<std::optional<Title>>;

// Notes the language that `word` names in the title. Returns false if it names none.
bool read_language(const std::string& word, const BothSides<std::string>& languages, Title& title) {
  // "No" and "It" are words; codes are written in one case.
  if (word.size() == 2 && std::isupper(static_cast<unsigned char>(word[0])) != 0 &&
      std::islower(static_cast<unsigned char>(word[1])) != 0) {
    return false;
  }
  const bool is_source = names_language(word, languages.source, languages.target);
  const bool is_target = names_language(word, languages.target, languages.source);
  if (is_source != is_target) title.by_language = is_source ? Side::source : Side::target;
  title.language = is_source || is_target ? languages[is_source ? Side::source : Side::target]
                                          : language_code_of(word);
  // "Cat" and "Man" would be codes too.
  if (!is_source && !is_target && word.size() == 3 && ascii_lower_case(word) != word &&
      std::islower(static_cast<unsigned char>(word[1])) != 0)
    title.language.clear();
  return !title.language.empty();
}

std::optional<Title> read_title(const Cell& cell, const BothSides<std::string>& languages) {
  if (cell.text.size() > kLongestTitle || cell.is_blank()) return std::nullopt;
  for (const Side side : kSides) {
    if (match_language(languages[side], trim_spaces(cell.text)) == LanguageMatch::exact) {
      return Title{.by_language = side, .language = languages[side]};
    }
  }
  // Both "source_text" and "sourceText" are two words.
  std::string spaced;
  for (const char byte : cell.text) {
    if (!spaced.empty() && std::islower(static_cast<unsigned char>(spaced.back())) != 0 &&
        std::isupper(static_cast<unsigned char>(byte)) != 0)
      spaced += ' ';
    spaced += std::string_view("_-()[]:*").find(byte) == std::string::npos ? byte : ' ';
  }
  const Tokens words = split_tokens(spaced);
  Title title;
  for (const std::string& word : words) {
    // As in en_US and es-419, or a script as in eng_Latn.
    const bool is_region = !title.language.empty() && (word.size() == 2 || word == "419" ||
                                                       (word.size() == 4 && find_script(word)));
    if (lists(kSourceWords, word)) {
      title.by_word = Side::source;
    } else if (lists(kTargetWords, word)) {
      title.by_word = Side::target;
    } else if (!is_region && !lists(kOtherWords, word) && !read_language(word, languages, title)) {
      return std::nullopt;
    }
  }
  return words.empty() ? std::nullopt : std::optional(title);
}

// Whether the titles name two sides or two languages, unlike the pair "German", "Deutsch".
bool tell_columns_apart(const Titles& titles) {
  std::set<std::optional<Side>> sides{std::nullopt};
  std::set<std::string> languages{""};
  for (const std::optional<Title>& title : titles) {
    if (!title) continue;
    sides.insert(title->side());
    languages.insert(title->language);
  }
  return sides.size() > 2 || languages.size() > 2;
}

constexpr std::ptrdiff_t kMostRowsAboveHeader = 6;

// Whether the cell holds words, and not a number, a date, a web address or a key such as wiki_12.
bool is_text(const Cell& cell) {
  const auto is_letter = [](unsigned char byte) { return byte >= 0x80 || std::isalpha(byte) != 0; };
  const auto is_in_key = [](unsigned char byte) { return byte > ' ' && byte < 0x80; };
  const std::string_view text = trim_spaces(cell.text);
  const bool is_key = std::ranges::all_of(text, is_in_key) &&
                      text.find_first_of("0123456789_") != std::string_view::npos;
  const bool is_address =
      text.find(' ') == std::string_view::npos && text.find("://") != std::string_view::npos;
  return !is_key && !is_address && std::ranges::any_of(text, is_letter);
}

// The column's cells that are not blank, in the rows that could hold a pair.
std::vector<const Cell*> filled_cells(std::span<const Row> rows, std::size_t column) {
  std::vector<const Cell*> cells;
  for (const Row& row : rows) {
    if (row.filled_cells() > 1 && column < row.cells.size() && !row.cells[column].is_blank())
      cells.push_back(&row.cells[column]);
  }
  return cells;
}

// Whether most of the column's cells hold text that varies, unlike labels, and that is not the name
// or code of a language.
bool holds_sentences(std::span<const Row> rows, std::size_t column) {
  const std::vector<const Cell*> cells = filled_cells(rows, column);
  std::size_t with_text = 0;
  bool are_languages = cells.size() > 2;
  std::set<std::string_view> texts;
  for (const Cell* cell : cells) {
    with_text += is_text(*cell) ? 1 : 0;
    texts.insert(cell->text);
    are_languages = are_languages && !read_title(*cell, {}).value_or(Title{}).language.empty();
  }
  const bool varies = texts.size() > std::max<std::size_t>(1, cells.size() / 20);
  return 2 * with_text > cells.size() && (cells.size() == 1 || varies) && !are_languages;
}

// Whether nearly all of the column's cells start alike, as a licence notice with its authors does.
bool holds_boilerplate(std::span<const Row> rows, std::size_t column) {
  const std::vector<const Cell*> cells = filled_cells(rows, column);
  std::map<std::string, std::size_t> starts;
  return std::ranges::any_of(cells, [&](const Cell* cell) {
    return 10 * ++starts[cell->text.substr(0, 20)] > 9 * cells.size();
  });
}

// The titles in one of the rows. In a wide table, a language counts only in a column of sentences,
// so that a row with columns of language codes is not taken for a header.
Titles titles_of(const Row& row, std::span<const Row> rows,
                 const BothSides<std::string>& languages) {
  Titles titles;
  for (const Cell& cell : row.cells) {
    std::optional<Title>& title = titles.emplace_back(read_title(cell, languages));
    if (title && !title->language.empty() && row.filled_cells() > 2 &&
        !holds_sentences(rows, titles.size() - 1))
      title.reset();
  }
  return titles;
}

bool has_title(const Cell& cell, const std::string& title) {
  return ascii_lower_case(trim_spaces(cell.text)) == ascii_lower_case(title);
}

bool is_column_number(const std::string& word) {
  return parse_number<std::size_t>(word).has_value();
}

class ColumnFinder {
 public:
  // The first row fills two cells or more.
  ColumnFinder(std::span<const Row> rows, std::size_t width, const TsvOptions& options,
               const BothSides<std::string>& languages, std::string_view name)
      : first_(rows.front()),
        body_(rows.subspan(1)),
        options_(options),
        languages_(languages),
        name_(name),
        width_(width),
        titles_(titles_of(first_, rows, languages)) {}

  TsvColumns find() {
    TsvColumns found;
    if (options_.has_header.value_or(starts_with_header())) {
      found.header = first_;
      width_ = std::max(width_, first_.cells.size());
    }
    const Tokens& chosen = options_.columns;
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
      const std::string& wanted = languages_[side];
      if (!wanted.empty() && !title.language.empty() && title.language != wanted) {
        refuse(fmt::format("{}_lang is {}, and no title says so", side_name(side), wanted));
      }
      if (title.side().value_or(side) != side) refuse("two titles name the same side");
    }
  }

  [[nodiscard]] bool starts_with_header() const {
    if (!std::ranges::all_of(options_.columns, is_column_number)) return true;
    const auto is_generic = [](const std::optional<Title>& title) {
      return title && title->language.empty();
    };
    const auto titled = std::ranges::count_if(titles_, &std::optional<Title>::has_value);
    if (tell_columns_apart(titles_) || (titled > 1 && std::ranges::any_of(titles_, is_generic)))
      return true;
    // A word above a column of numbers also shows a header.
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
    const auto fits = [&](const Cell& cell) { return has_title(cell, word); };
    if (const auto count = std::ranges::count_if(first_.cells, fits); count != 1) {
      refuse(fmt::format("{} columns have the title '{}'", count, word));
    }
    return static_cast<std::size_t>(std::ranges::find_if(first_.cells, fits) -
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
    if (columns.size() > 2)
      std::erase_if(columns, [&](std::size_t column) { return holds_boilerplate(body_, column); });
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
  const TsvOptions& options_;
  const BothSides<std::string>& languages_;
  std::string_view name_;
  std::size_t width_;
  Titles titles_;
};

}  // namespace

bool title_names_side(const std::string& title, Side side, TitleSign sign,
                      const BothSides<std::string>& languages) {
  if (sign == TitleSign::exact_tag)
    return !title.empty() && match_language(languages[side], title) == LanguageMatch::exact;
  const Title read = read_title({.text = title}, languages).value_or(Title{});
  return (sign == TitleSign::language ? read.by_language : read.by_word) == side;
}

TsvColumns find_columns(const std::vector<Row>& rows, const TsvOptions& options,
                        const BothSides<std::string>& languages, std::string_view name) {
  auto first = std::ranges::find_if(rows, [](const Row& row) { return row.filled_cells() > 1; });
  const auto is_header = [&](auto row) {
    const auto is_in_row = [&](const std::string& word) {
      return is_column_number(word) || std::ranges::any_of(row->cells, [&](const Cell& cell) {
               return has_title(cell, word);
             });
    };
    if (!std::ranges::all_of(options.columns, is_column_number))
      return std::ranges::all_of(options.columns, is_in_row);
    Titles titles = titles_of(*row, rows, languages);
    // Passing over rows takes a sure sign. Short words such as "cat" and "kat" are codes too.
    for (std::size_t column = 0; row != first && column < titles.size(); ++column) {
      std::optional<Title>& title = titles[column];
      if (title && !title->side() && (options.has_header || row->cells[column].text.size() == 3))
        title.reset();
    }
    return options.has_header.value_or(true) && tell_columns_apart(titles);
  };
  // An export may put its date, or a row that groups the columns, above the header.
  for (auto row = first; row != rows.end() && row - first < kMostRowsAboveHeader; ++row) {
    if (!is_header(row)) continue;
    first = row;
    break;
  }
  if (first != rows.end()) {
    return ColumnFinder({first, rows.end()}, usual_width(rows), options, languages, name).find();
  }
  if (std::ranges::all_of(rows, &Row::is_malformed)) return {};
  throw DataError(
      fmt::format("{}: none of its first {} rows has text in two columns", name, rows.size()));
}

}  // namespace onmt
