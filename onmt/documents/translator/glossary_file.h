#pragma once

#include <string>

#include "data/base/file.h"
#include "data/base/sides.h"
#include "onmt/documents/translator/glossary.h"

namespace onmt {

// A file whose name ends in .tbx or .xml is TBX, and any other is a table; docs/documents.md has
// its rules. The languages may be empty if the file has only two. `encoding` is for a table that is
// not Unicode. Warns of rows that lack a side, and throws DataError if there is no term.
TermPairs read_glossary(const Path& path, const BothSides<std::string>& languages,
                        const std::string& encoding = "");

}  // namespace onmt
