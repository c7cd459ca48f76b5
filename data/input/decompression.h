#pragma once

#include <memory>

#include "data/input/byte_source.h"

namespace onmt {

// The content of a file or pipe: as it is, or unpacked if its first bytes are those of gzip, zstd
// or xz. Throws DataError for formats that it knows and cannot read; reading does so if the data is
// damaged or cut short.
std::unique_ptr<ByteSource> open_unpacked(NamedSource packed);

}  // namespace onmt
