#pragma once

#include <string>
#include <unordered_map>

#include "data/base/file.h"
#include "data/base/text.h"

namespace onmt {

// What to write for a source token.
using PhraseTable = std::unordered_map<std::string, Tokens>;

// Lines of "source|||target"; a source's last line counts. Throws DataError, with file and line.
PhraseTable read_phrase_table(const Path& path);

}  // namespace onmt
