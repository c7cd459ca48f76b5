#include "data/phrase_table.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/input/line_reader.h"

namespace onmt {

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

}  // namespace onmt
