#include "onmt/formats/torch/stored_tensor.h"

#include <fmt/format.h>

#include <array>

#include "data/base/errors.h"
#include "data/base/paths.h"

namespace onmt {

void StoredTensor::lay_out_by_rows() {
  strides.resize(shape.size());
  std::uint64_t elements = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(elements);
    elements *= static_cast<std::uint64_t>(shape[axis]);
  }
}

bool StoredTensor::is_sound() const {
  if (type == ElementType::other) return true;
  constexpr std::array<std::uint64_t, 4> kWidths{2, 2, 4, 8};
  const auto room =
      static_cast<std::int64_t>(storage_bytes / kWidths.at(static_cast<std::size_t>(type)));
  if (shape.size() != strides.size() || offset < 0 || offset > room) return false;
  std::int64_t count = 1;
  std::int64_t last = offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t reach = 0;
    if (shape[axis] < 0 || strides[axis] < 0 ||
        __builtin_mul_overflow(count, shape[axis], &count) ||
        __builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last)) {
      return false;
    }
  }
  return count == 0 || (count <= room && last < room);
}

std::shared_ptr<const File> open_foreign_file(const Path& path) {
  require_readable(path, "model");
  if (!is_regular_file(path))
    throw UsageError(fmt::format("model: {} is not an ordinary file", path.string()));
  auto file = std::make_shared<const File>(File::open(path));
  constexpr std::string_view kPointer = "version https://git-lfs";
  if (file->size() >= kPointer.size() && file->read_at(0, kPointer.size()) == kPointer) {
    throw DataError(fmt::format("{} only points to a file in Git LFS; fetch it with git lfs pull",
                                path.string()));
  }
  return file;
}

}  // namespace onmt
