#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/checksum.h"
#include "data/base/file.h"

// Tensors in other programs' files, described without LibTorch.
namespace onmt {

enum class ElementType : std::uint8_t { float16, bfloat16, float32, float64, other };

// A strided view of a storage, which is a run of elements in a file. Nothing is read until asked.
struct StoredTensor {
  ElementType type = ElementType::other;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  std::int64_t offset = 0;          // In elements, as the strides are.
  std::uint64_t storage_bytes = 0;  // At most a small multiple of the file's size.
  std::string storage_name;         // Equal for tensors that share a storage.
  // Gives the storage in parts as File::read_in_parts does. Throws DataError for damage.
  BytesStream read;

  // Gives it the strides of a contiguous tensor. If they wrap around, is_sound finds the overflow.
  void lay_out_by_rows();
  // Whether the view lies within the storage, and has no more elements than that. Readers return
  // only such tensors. Nothing is known of the type `other`, which is never read.
  [[nodiscard]] bool is_sound() const;
};

using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;

// Throws UsageError if it is not an ordinary file, or is only Git LFS's pointer to one.
std::shared_ptr<const File> open_foreign_file(const Path& path);

}  // namespace onmt
