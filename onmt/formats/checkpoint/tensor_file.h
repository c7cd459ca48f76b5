#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "data/base/file.h"

// A safetensors file with a format version and checksums: named tensors and text, with no knowledge
// of their meaning. docs/checkpoint-format.md gives the bytes.
namespace onmt {

// How an fp32 tensor is stored in a smaller type, which must hold its values exactly.
struct Narrowing {
  at::ScalarType type = at::kFloat;
  at::Tensor row_scales;  // For int8: each row is multiplied by its own, and rounded.
};

struct TensorFileContent {
  std::map<std::string, std::string> metadata;  // Valid UTF-8.
  // fp32, bf16, fp16, int8 or uint8.
  std::vector<std::pair<std::string, at::Tensor>> tensors;
  // The tensors, by name, that are stored in a smaller type. They are converted a few rows at a
  // time as they are written.
  std::map<std::string, Narrowing> narrowed;
};

// The file appears whole or not at all. CPU tensors are written without a copy.
void write_tensor_file(const Path& path, TensorFileContent content);

// The size of the file that write_tensor_file would write.
std::uint64_t tensor_file_bytes(const TensorFileContent& content);

// Damage is a DataError: to the header on opening, to a tensor on reading it. A file from a later
// release is a plain UsageError, so that callers do not take it for a damaged one. It keeps
// the file open, and several threads may read from it.
class TensorFile {
 public:
  explicit TensorFile(const Path& path);

  [[nodiscard]] const std::string& name() const { return file_.name(); }
  [[nodiscard]] bool has_metadata(const std::string& key) const { return metadata_.contains(key); }
  [[nodiscard]] const std::string& metadata(const std::string& key) const;

  [[nodiscard]] bool has_tensor(const std::string& name) const { return entries_.contains(name); }
  [[nodiscard]] std::vector<std::string> tensor_names() const;
  [[nodiscard]] at::ScalarType type_of(const std::string& tensor) const {
    return entry_of(tensor).type;
  }
  [[nodiscard]] const std::string& checksum_of(const std::string& tensor) const {
    return entry_of(tensor).checksum;
  }
  [[nodiscard]] at::Tensor read(const std::string& tensor) const;
  // Checks the shape, and converts to the destination's type and device; if they match, it needs no
  // other memory.
  void read_into(const std::string& tensor, const at::Tensor& destination) const;
  // Checks every tensor, holding a small part of one at a time.
  void verify() const;

  // Throws a DataError that names the file.
  [[noreturn]] void refuse(std::string_view finding) const;

 private:
  struct Entry {
    at::ScalarType type;
    std::vector<std::int64_t> shape;
    std::uint64_t offset;  // In the file.
    std::uint64_t bytes;
    std::string checksum;
  };

  [[nodiscard]] std::string read_verified_header() const;
  void parse_header(const std::string& header);
  [[nodiscard]] const Entry& entry_of(const std::string& tensor) const;
  void require_checksum(const std::string& tensor, std::uint64_t found) const;

  File file_;
  std::map<std::string, std::string> metadata_;
  std::map<std::string, Entry> entries_;
};

}  // namespace onmt
