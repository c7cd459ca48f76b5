#pragma once

#include <optional>
#include <vector>

#include "data/input/pair_reader.h"
#include "data/input/tsv_rows.h"

namespace onmt {

struct TsvColumns {
  BothSides<std::size_t> indices{0, 1};
  std::size_t width = 2;  // Text in a later cell shows a stray delimiter.
  std::optional<Row> header;
};

// From the input's options and the table's first rows. Throws DataError, naming the file as `name`,
// unless it is clear which two columns are meant.
TsvColumns find_columns(const std::vector<Row>& rows, const CorpusInput& input,
                        std::string_view name);

}  // namespace onmt
