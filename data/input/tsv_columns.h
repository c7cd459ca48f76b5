#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/sides.h"
#include "data/base/text.h"
#include "data/input/tsv_rows.h"

// Finds a table's header, and the two columns that hold the sentences.
namespace onmt {

// What is unset is detected from the table's first rows.
struct TsvOptions {
  std::optional<char> delimiter;
  std::optional<bool> has_header;
  std::optional<bool> has_quotes;
  Tokens columns;  // None, or the source's and the target's: numbers from 1, or titles.
};

struct TsvColumns {
  BothSides<std::size_t> indices{0, 1};
  std::size_t width = 2;  // Text in a cell beyond this many shows a stray delimiter.
  std::optional<Row> header;
};

// What in a title shows its side, surest first: the side's language tag as it is written, another
// name of that language, or a word such as "source".
enum class TitleSign : std::uint8_t { exact_tag, language, word };
bool title_names_side(const std::string& title, Side side, TitleSign sign,
                      const BothSides<std::string>& languages);

// `rows` are the table's first rows, and the languages may be empty. Throws DataError, naming the
// file as `name`, unless it is clear which two columns are meant.
TsvColumns find_columns(const std::vector<Row>& rows, const TsvOptions& options,
                        const BothSides<std::string>& languages, std::string_view name);

}  // namespace onmt
