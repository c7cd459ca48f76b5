#include "onmt/formats/torch/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/base/binary.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/base/text.h"

namespace onmt {
namespace {

using Flaw = SafetensorsEntry::Flaw;

bool has_its_shape(const SafetensorsEntry& entry, std::string_view type) {
  // A type's name ends in its width in bits.
  auto bytes =
      parse_number<std::uint64_t>(type.substr(type.find_first_of("123456789"))).value_or(0) / 8;
  for (const std::int64_t size : entry.shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return false;
  }
  return bytes == entry.bytes;
}

// Fills in all but the name. The offset counts from the start of the data.
Flaw parse_entry(const Json& fields, std::span<const std::string_view> types,
                 std::uint64_t data_bytes, SafetensorsEntry& entry) {
  const auto type = std::ranges::find(types, fields.at("dtype").get<std::string>());
  entry.type = static_cast<std::size_t>(type - types.begin());
  const Json& begin = fields.at("data_offsets").at(0);
  const Json& end = fields.at("data_offsets").at(1);
  if (!begin.is_number_unsigned() || !end.is_number_unsigned()) return Flaw::not_a_size;
  entry.offset = begin.get<std::uint64_t>();
  const auto end_offset = end.get<std::uint64_t>();
  if (entry.offset > end_offset || end_offset > data_bytes) return Flaw::beyond_end;
  entry.bytes = end_offset - entry.offset;
  for (const Json& size : fields.at("shape").get_ref<const Json::array_t&>()) {
    if (!size.is_number_unsigned()) return Flaw::not_a_size;
    entry.shape.push_back(size.get<std::int64_t>());
  }
  return type == types.end() || has_its_shape(entry, *type) ? Flaw::none : Flaw::wrong_shape;
}

[[noreturn]] void refuse_safetensors(const File& file, std::string_view finding) {
  throw DataError(
      fmt::format("{} is damaged, or is no safetensors file: {}", file.name(), finding));
}

StoredTensor tensor_of(const SafetensorsEntry& entry, const std::shared_ptr<const File>& file) {
  if (entry.flaw == Flaw::not_a_size)
    refuse_safetensors(*file, fmt::format("{:.80} has a wrong size", entry.name));
  if (entry.flaw == Flaw::beyond_end)
    refuse_safetensors(*file, fmt::format("{:.80} lies beyond its end", entry.name));
  StoredTensor tensor{
      .type = static_cast<ElementType>(entry.type),
      .shape = entry.shape,
      .storage_bytes = entry.bytes,
      .storage_name = fmt::format("{} {}", file->name(), entry.offset),
      .read = [file, offset = entry.offset, bytes = entry.bytes](const BytesVisitor& visit) {
        file->read_in_parts(offset, bytes, visit);
      }};
  tensor.lay_out_by_rows();
  if (entry.flaw == Flaw::wrong_shape || !tensor.is_sound()) {
    refuse_safetensors(*file,
                       fmt::format("the shape of {:.80} does not match its bytes", entry.name));
  }
  return tensor;
}

}  // namespace

std::optional<std::string> read_safetensors_header(const File& file, std::uint64_t most_bytes) {
  const auto length =
      BinaryReader(file.read_at(0, kSafetensorsLengthBytes), "").number<std::uint64_t>();
  if (length > std::min(most_bytes, file.size() - kSafetensorsLengthBytes)) return std::nullopt;
  return file.read_at(kSafetensorsLengthBytes, length);
}

std::vector<SafetensorsEntry> parse_safetensors_entries(const Json& header,
                                                        std::span<const std::string_view> types,
                                                        std::uint64_t data_begin,
                                                        std::uint64_t data_end) {
  std::vector<SafetensorsEntry> entries;
  for (const auto& [name, fields] : header.items()) {
    if (name == "__metadata__") continue;
    SafetensorsEntry& entry = entries.emplace_back(SafetensorsEntry{.name = name});
    entry.flaw = parse_entry(fields, types, data_end - data_begin, entry);
    entry.offset += data_begin;
  }
  return entries;
}

StoredTensors read_safetensors(const Path& path) {
  constexpr std::uint64_t kMostHeaderBytes = 16 << 20;
  // In the order of ElementType.
  constexpr std::array<std::string_view, 4> kTypes{"F16", "BF16", "F32", "F64"};
  const auto file = open_foreign_file(path);
  if (file->size() < kSafetensorsLengthBytes) refuse_safetensors(*file, "it ends early");
  const auto text = read_safetensors_header(*file, kMostHeaderBytes);
  if (!text) refuse_safetensors(*file, "its header has an impossible length");
  try {
    const Json header = parse_json(*text);
    if (!header.is_object()) refuse_safetensors(*file, "its header is no mapping");
    StoredTensors tensors;
    for (const SafetensorsEntry& entry : parse_safetensors_entries(
             header, kTypes, kSafetensorsLengthBytes + text->size(), file->size()))
      tensors[entry.name] = tensor_of(entry, file);
    return tensors;
  } catch (const Json::exception& error) {
    refuse_safetensors(*file, fmt::format("its header is malformed ({:.200})", error.what()));
  }
}

}  // namespace onmt
