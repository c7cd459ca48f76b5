#include "onmt/formats/torch/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/binary.h"
#include "data/base/json.h"

namespace onmt {
namespace {

constexpr std::uint64_t kMostHeaderBytes = 16 << 20;

[[noreturn]] void refuse(const File& file, std::string_view finding) {
  throw DataError(
      fmt::format("{} is damaged, or is no safetensors file: {}", file.name(), finding));
}

StoredTensor tensor_of(const std::string& name, const Json& entry,
                       const std::shared_ptr<const File>& file, std::uint64_t data_begin) {
  constexpr std::array<std::string_view, 4> kTypes{"F16", "BF16", "F32", "F64"};
  constexpr std::array<std::uint64_t, 4> kBytes{2, 2, 4, 8};
  const auto type = static_cast<std::size_t>(
      std::ranges::find(kTypes, entry.at("dtype").get<std::string>()) - kTypes.begin());
  const auto count = [&](const Json& number) {
    if (!number.is_number_unsigned()) refuse(*file, fmt::format("{:.80} has a wrong size", name));
    return number.get<std::uint64_t>();
  };
  const std::uint64_t begin = count(entry.at("data_offsets").at(0));
  const std::uint64_t end = count(entry.at("data_offsets").at(1));
  if (begin > end || end > file->size() - data_begin)
    refuse(*file, fmt::format("{:.80} lies beyond its end", name));
  StoredTensor tensor{.type = static_cast<ElementType>(type),
                      .storage_bytes = end - begin,
                      .read = [=] { return file->read_at(data_begin + begin, end - begin); }};
  for (const Json& size : entry.at("shape"))
    tensor.shape.push_back(static_cast<std::int64_t>(count(size)));
  // If this wraps around, is_sound finds the overflow.
  std::uint64_t elements = 1;
  tensor.strides.resize(tensor.shape.size());
  for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
    tensor.strides[axis] = static_cast<std::int64_t>(elements);
    elements *= static_cast<std::uint64_t>(tensor.shape[axis]);
  }
  if (!tensor.is_sound() || (type < kBytes.size() && elements * kBytes.at(type) != end - begin))
    refuse(*file, fmt::format("the shape of {:.80} does not match its bytes", name));
  return tensor;
}

}  // namespace

StoredTensors read_safetensors(const Path& path) {
  const auto file = open_foreign_file(path);
  constexpr std::size_t kHeaderOffset = sizeof(std::uint64_t);
  if (file->size() < kHeaderOffset) refuse(*file, "it ends early");
  const auto header_bytes =
      BinaryReader(file->read_at(0, kHeaderOffset), "").number<std::uint64_t>();
  if (header_bytes > std::min(kMostHeaderBytes, file->size() - kHeaderOffset))
    refuse(*file, "its header has an impossible length");
  try {
    // Only copying or printing a value could overflow the stack, and neither is done.
    const Json header = Json::parse(file->read_at(kHeaderOffset, header_bytes));
    if (!header.is_object()) refuse(*file, "its header is no mapping");
    StoredTensors tensors;
    for (const auto& [name, entry] : header.items()) {
      if (name != "__metadata__")
        tensors[name] = tensor_of(name, entry, file, kHeaderOffset + header_bytes);
    }
    return tensors;
  } catch (const Json::exception& error) {
    refuse(*file, fmt::format("its header is malformed ({:.200})", error.what()));
  }
}

}  // namespace onmt
