#include "data/word_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "data/base/errors.h"
#include "data/input/line_reader.h"

namespace onmt {
namespace {

bool is_header(const std::vector<std::string_view>& fields) {
  return fields.size() == 2 && parse_number<std::uint64_t>(fields[0]) &&
         parse_number<std::uint64_t>(fields[1]);
}

void parse_row(std::span<const std::string_view> numbers, std::span<float> row,
               const LineReader& reader) {
  for (std::size_t column = 0; column < row.size(); ++column) {
    const auto value = parse_number<double>(numbers[column]);
    if (!value || !std::isfinite(static_cast<float>(*value))) {
      throw DataError(fmt::format("{}:{}: '{:.40}' is not a finite number", reader.name(),
                                  reader.lines_read(), numbers[column]));
    }
    row[column] = static_cast<float>(*value);
  }
}

}  // namespace

PhraseTable read_phrase_table(const Path& path) {
  constexpr std::string_view kBars = "|||";
  PhraseTable table;
  LineReader reader(File::open(path));
  for (std::string_view line; reader.next(line);) {
    if (line.empty()) continue;
    const std::size_t bars = line.find(kBars);
    if (bars == std::string_view::npos || bars != line.rfind(kBars) ||
        count_tokens(line.substr(0, bars)) != 1) {
      throw DataError(fmt::format("{}:{}: a line must be one token, ||| and its translation",
                                  reader.name(), reader.lines_read()));
    }
    table[std::string(trim_spaces(line.substr(0, bars)))] =
        split_tokens(line.substr(bars + kBars.size()));
  }
  return table;
}

std::size_t read_word_vectors(const Path& path, std::optional<bool> has_header,
                              const Vocabulary& vocabulary, std::span<float> table) {
  const Tokens& tokens = vocabulary.tokens();
  const std::size_t width = table.size() / tokens.size();
  std::unordered_map<std::string_view, std::size_t> missing;
  for (std::size_t id = 0; id < tokens.size(); ++id) missing[tokens[id]] = id;
  // Published files have a few words that are not valid text, and those match no token.
  LineReader reader(File::open(path), {.on_invalid = OnInvalid::replace});
  bool has_seen_vector = false;
  std::vector<std::string_view> fields;
  for (std::string_view line; reader.next(line);) {
    fields.clear();
    for_each_token(line, [&](std::string_view field) { fields.push_back(field); });
    if (fields.empty() || (reader.lines_read() == 1 && has_header != false && is_header(fields)))
      continue;
    // Published files have a few words that are spaces or contain them. Their lines are skipped.
    if (has_seen_vector &&
        (fields.size() > width + 1 || (fields.size() == width && parse_number<double>(fields[0]))))
      continue;
    if (fields.size() != width + 1) {
      throw DataError(fmt::format(
          "{}:{}: a word has {} numbers, and the embeddings are {} wide; word_vec_size must be the "
          "width of the vectors, in a text file with spaces between them",
          reader.name(), reader.lines_read(), fields.size() - 1, width));
    }
    has_seen_vector = true;
    const auto found = missing.find(fields[0]);
    if (found == missing.end()) continue;
    parse_row(std::span(fields).subspan(1), table.subspan(found->second * width, width), reader);
    missing.erase(found);
  }
  if (missing.size() < tokens.size()) return tokens.size() - missing.size();
  throw DataError(
      fmt::format("{} has a vector for none of the vocabulary's tokens", reader.name()));
}

}  // namespace onmt
