#include "onmt/documents/translator/glossary_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/languages.h"
#include "data/input/tsv_columns.h"
#include "onmt/documents/base/document.h"
#include "onmt/documents/formats/xml/term_base.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

// Terms are too short for the guesses that are made about a corpus's table, so the first line
// decides.
char take_delimiter(LineWindow& lines) {
  while (const LineWindow::Line* line = lines.peek(0)) {
    const std::string text = line->text;
    if (text.size() == 5 && text.starts_with("sep=")) {
      lines.take(1);
      return text[4];
    }
    if (text.find('\t') != std::string::npos) break;
    if (!text.starts_with("# ") && text.find_first_of(",;") != std::string::npos)
      return std::ranges::count(text, ';') >= std::ranges::count(text, ',') ? ';' : ',';
    if (!text.empty() && !text.starts_with('#')) {
      log::warning("{}:{} has only one column, and is taken for a title", lines.reader().name(),
                   line->number);
    }
    lines.take(1);
  }
  return '\t';
}

bool is_title_among(const Cell& cell, std::string_view titles) {
  return std::ranges::count(split_tokens(titles),
                            replace_all(ascii_lower_case(cell.text), " ", "_")) > 0;
}

// Nothing if the row is no header.
std::optional<BothSides<std::size_t>> columns_by_header(const Row& row,
                                                        const BothSides<std::string>& languages,
                                                        const std::string& name) {
  BothSides<std::optional<std::size_t>> found;
  std::vector<std::size_t> with_language;
  Tokens codes;
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const Cell& cell = row.cells[column];
    const std::string code = language_code_of(cell.text.substr(0, cell.text.find_first_of("-_ ")));
    if (!code.empty() && std::ranges::count(codes, code) == 0) {
      codes.push_back(code);
      with_language.push_back(column);
    }
    for (const Side side : kSides) {
      const bool is_named =
          title_names_side(cell.text, side, TitleSign::language, languages) ||
          is_title_among(cell, side == Side::source ? "term source source_term src"
                                                    : "translation target target_term tgt");
      if (title_names_side(cell.text, side, TitleSign::exact_tag, languages) ||
          (is_named && !found[side]))
        found[side] = column;
    }
  }
  if (found.source && found.target && found.source != found.target)
    return BothSides{*found.source, *found.target};
  if (with_language.size() < 2) return std::nullopt;
  if (with_language.size() > 2 || (!languages.source.empty() && !languages.target.empty()))
    throw DataError(fmt::format(
        "{}:{}: set src_lang and tgt_lang to two of this header's languages", name, row.line));
  const bool is_reversed = found.source == with_language[1] || found.target == with_language[0];
  return BothSides{with_language[is_reversed ? 1 : 0], with_language[is_reversed ? 0 : 1]};
}

TermPairs read_term_table(const Path& path, const BothSides<std::string>& languages,
                          const std::string& encoding) {
  const std::string name = path.string();
  LineWindow lines(file_source(File::open(path)), {.encoding = encoding});
  const char delimiter = take_delimiter(lines);
  TermPairs pairs;
  BothSides<std::size_t> columns{0, 1};
  std::size_t width = 0;
  std::vector<std::uint64_t> incomplete;
  while (lines.peek(0) != nullptr) {
    Row row = peek_row(lines, 0, delimiter, /*has_quotes=*/true);
    if (row.is_malformed) row = peek_row(lines, 0, delimiter, /*has_quotes=*/false);
    lines.take(row.lines);
    if (row.filled_cells() == 0 || (row.cells.size() == 1 && row.cells[0].text.starts_with('#')))
      continue;
    for (Cell& cell : row.cells) {
      std::string storage;
      cell.text = std::string(tidy_text(cell.text, storage));
    }
    if (width == 0) {
      width = row.cells.size();
      if (const auto named = columns_by_header(row, languages, name)) {
        columns = *named;
        continue;
      }
    }
    if (delimiter != '\t' && row.filled_cells() > width) {
      throw DataError(
          fmt::format("{}:{} has more columns than the first row; put a term with '{}' in quotes",
                      name, row.line, delimiter));
    }
    row.cells.resize(std::max({row.cells.size(), columns.source + 1, columns.target + 1}));
    if (row.cells[columns.source].is_blank() || row.cells[columns.target].is_blank()) {
      incomplete.push_back(row.line);
    } else {
      pairs.emplace_back(row.cells[columns.source].text, row.cells[columns.target].text);
    }
  }
  if (!incomplete.empty()) {
    log::warning(
        "{}: {} rows lack a term or its translation, and are not used; the first is line {}", name,
        incomplete.size(), incomplete[0]);
  }
  return pairs;
}

}  // namespace

TermPairs read_glossary(const Path& path, const BothSides<std::string>& languages,
                        const std::string& encoding) {
  const std::string extension = ascii_lower_case(path.extension().string());
  TermPairs pairs = extension == ".tbx" || extension == ".xml"
                        ? read_tbx(read_whole_file(path, kMostDocumentBytes), path.string(),
                                   languages.source, languages.target)
                        : read_term_table(path, languages, encoding);
  if (pairs.empty()) throw DataError(fmt::format("{} has no terms", path.string()));
  log::info("The glossary has {} terms; the first translates '{:.60}' as '{:.60}'", pairs.size(),
            pairs[0].first, pairs[0].second);
  return pairs;
}

}  // namespace onmt
