#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "data/base/file.h"
#include "data/base/text.h"
#include "data/vocabulary.h"

// Reads files that say something about each word: a phrase table, and pretrained embeddings.
namespace onmt {

// Maps a source token to the tokens that are written in its place.
using PhraseTable = std::unordered_map<std::string, Tokens>;

// Reads lines of "source|||target". If a source occurs twice, its last line counts. Throws
// DataError, with file and line.
PhraseTable read_phrase_table(const Path& path);

// Reads GloVe's or word2vec's text format, a line at a time, into the rows of `table`, which is
// [vocabulary, width]. A word's first vector counts. Returns how many rows were filled. Throws
// DataError, with file and line, for another width or a bad number, and if no token is found.
std::size_t read_word_vectors(const Path& path, std::optional<bool> has_header,
                              const Vocabulary& vocabulary, std::span<float> table);

}  // namespace onmt
