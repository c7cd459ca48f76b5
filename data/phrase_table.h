#pragma once

#include <string>
#include <unordered_map>

#include "data/base/file.h"
#include "data/base/text.h"

// The phrase table that translation uses to replace unknown words.
namespace onmt {

// Maps a source token to the tokens that are written in its place.
using PhraseTable = std::unordered_map<std::string, Tokens>;

// Reads lines of "source|||target". If a source occurs twice, its last line counts. Throws
// DataError, with file and line.
PhraseTable read_phrase_table(const Path& path);

}  // namespace onmt
