#pragma once

#include <optional>
#include <span>

#include "data/base/file.h"
#include "data/vocabulary.h"

// Reads pretrained word embeddings.
namespace onmt {

// Reads GloVe's or word2vec's text format, a line at a time, into the rows of `table`, which is
// [vocabulary, width]. A word's first vector counts. Returns how many rows were filled. Throws
// DataError, with file and line, for another width or a bad number, and if no token is found.
std::size_t read_word_vectors(const Path& path, std::optional<bool> has_header,
                              const Vocabulary& vocabulary, std::span<float> table);

}  // namespace onmt
