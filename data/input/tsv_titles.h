#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/input/tsv_rows.h"
#include "data/base/sides.h"

namespace onmt {

// What a cell says if it reads like the title of a column of sentences.
struct Title {
  std::optional<Side> by_language;  // It names that side's language.
  std::optional<Side> by_word;      // It says "source" or the like.
  std::string language;             // Any that it names.

  [[nodiscard]] std::optional<Side> side() const { return by_language ? by_language : by_word; }
};

using Titles = std::vector<std::optional<Title>>;

// One for each cell. The languages may be empty.
Titles titles_of(const Row& row, const BothSides<std::string>& languages);

// Whether they name two sides or two languages, unlike the pair "German", "Deutsch".
bool tell_columns_apart(const Titles& titles);

}  // namespace onmt
