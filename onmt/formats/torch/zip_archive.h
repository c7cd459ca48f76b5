#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "data/base/file.h"

struct zip;

namespace onmt {

// A zip file of weights, which hardly compress. Damage is a DataError.
class ZipArchive {
 public:
  explicit ZipArchive(const File& file);

  [[nodiscard]] std::string first_name() const;
  // Nothing if there is no such entry.
  [[nodiscard]] std::optional<std::uint64_t> size_of(const std::string& entry) const;
  // Checks the entry's CRC.
  [[nodiscard]] std::string read(const std::string& entry) const;

 private:
  [[noreturn]] void refuse(std::string_view finding) const;

  std::string name_;
  std::uint64_t most_entry_bytes_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace onmt
