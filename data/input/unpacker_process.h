#pragma once

#include <string_view>

#include "data/base/text.h"
#include "data/input/byte_source.h"

// Reads archives and Parquet files through the small programs of apps/unpackers. Their libraries
// would add tens of megabytes to every run and slow every start, so no command links them.
namespace onmt {

// A file or a pipe, or the member of an archive that a path such as corpus.zip/train.en names.
NamedSource open_source(const Path& path);

// The text columns of a Parquet file, as JSON lines.
NamedSource open_parquet_as_json(const Path& path);

// Gives `input` to one of the programs, and returns all that it writes. Messages call the input
// `name`. Throws DataError if the program fails, and UsageError if this build lacks it.
std::string run_unpacker(std::string_view program, const Tokens& arguments, std::string_view input,
                         const std::string& name);

}  // namespace onmt
