#pragma once

#include <memory>

#include "data/input/byte_source.h"
#include "data/base/sides.h"

namespace onmt {

// Sources for two pipes that one program may feed. While one has nothing, up to 16 MiB are taken
// from the other, or that program could wait on the full pipe with the wanted bytes in its buffer.
BothSides<std::unique_ptr<ByteSource>> read_together(BothSides<File> pipes);

}  // namespace onmt
