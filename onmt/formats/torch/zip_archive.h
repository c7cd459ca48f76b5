#pragma once

#include <memory>
#include <optional>
#include <string>

#include "data/base/checksum.h"
#include "data/base/file.h"
#include "data/base/text.h"

struct zip;

// The zip files in which PyTorch and NumPy keep tensors.
namespace onmt {

// Weights hardly compress, so an entry much larger than the file is damage. Damage is a DataError.
// One thread uses it.
class ZipArchive {
 public:
  explicit ZipArchive(const File& file);

  [[nodiscard]] Tokens names() const;  // At least one.
  // Nothing if there is no such entry.
  [[nodiscard]] std::optional<std::uint64_t> size_of(const std::string& entry) const;
  // In parts as File::read_in_parts gives them. A wrong CRC shows after the last.
  void read(const std::string& entry, const BytesVisitor& visit) const;
  [[nodiscard]] std::string read(const std::string& entry) const;
  // At most so many bytes, which are not checked.
  [[nodiscard]] std::string read_start(const std::string& entry, std::uint64_t bytes) const;

 private:
  class Entry;

  [[noreturn]] void refuse(std::string_view finding) const;

  std::string name_;
  std::uint64_t most_entry_bytes_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace onmt
