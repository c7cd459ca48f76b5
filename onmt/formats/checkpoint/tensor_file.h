#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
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

// A tensor that need not fit in memory. `read` visits its elements in order, as vectors of `type`
// on the CPU that last only for the visit, and may be called again.
struct TensorStream {
  using Visitor = std::function<void(const at::Tensor&)>;

  std::vector<std::int64_t> shape;
  at::ScalarType type = at::kFloat;
  std::function<void(const Visitor&)> read;

  static TensorStream of(const at::Tensor& tensor);
  // Converts to the type and device of `destination`, which is contiguous and has as many elements.
  void copy_to(const at::Tensor& destination) const;
  [[nodiscard]] at::Tensor whole() const;  // In fp32.
  // Visits a matrix as fp32 matrices of some rows each, with the index of the first.
  void read_rows(const std::function<void(const at::Tensor&, std::int64_t)>& visit) const;
};

// The bytes of a contiguous tensor on the CPU, and the reverse, which copies nothing either.
std::string_view bytes_of(const at::Tensor& tensor);
at::Tensor vector_over(std::string_view bytes, at::ScalarType type);

struct TensorFileContent {
  std::map<std::string, std::string> metadata;  // Valid UTF-8.
  // fp32, bf16, fp16, int8 or uint8.
  std::vector<std::pair<std::string, at::Tensor>> tensors;
  // The tensors, by name, that are stored in a smaller type. They are converted a few rows at a
  // time as they are written.
  std::map<std::string, Narrowing> narrowed;
  std::vector<std::pair<std::string, TensorStream>> streams;  // More tensors.
};

// The file appears whole or not at all. CPU tensors are written without a copy.
void write_tensor_file(const Path& path, const TensorFileContent& content);

// A safetensors file as other programs write it, without this toolkit's metadata.
void write_plain_safetensors(const Path& path,
                             const std::vector<std::pair<std::string, at::Tensor>>& tensors);

// Whether an ordinary file has this toolkit's header, which may yet be damaged.
bool starts_as_checkpoint(const Path& path);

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
  // Checks the shape, and converts to the type and device of the contiguous destination. It needs
  // little other memory.
  void read_into(const std::string& tensor, const at::Tensor& destination) const;
  // A wrong checksum shows at the end of the stream. This object outlives the result.
  [[nodiscard]] TensorStream stream(const std::string& tensor) const;
  void require_shape(const std::string& tensor, at::IntArrayRef shape) const;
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
