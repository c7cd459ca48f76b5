#pragma once

#include <memory>
#include <span>

#include "data/file.h"

namespace onmt {

// The content of a file or pipe, decompressed if need be.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Reads what is available, waiting for at least one byte. Returns 0 at the end.
  virtual std::size_t read_some(std::span<char> buffer) = 0;

  // True when read_some is unlikely to wait for a writer.
  [[nodiscard]] virtual bool is_ready() const = 0;
};

// Knows gzip by its content, not its name. Throws DataError for formats that it knows and cannot
// read. Waits for the file's first bytes.
std::unique_ptr<ByteSource> open_byte_source(File file);

}  // namespace onmt
