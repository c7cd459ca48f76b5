#pragma once

#include <optional>
#include <span>

#include "data/base/json_fwd.h"
#include "onmt/formats/torch/stored_tensor.h"

// The safetensors format: eight bytes that give the header's length, the header as JSON, and the
// tensors' bytes. This toolkit's checkpoints and other programs' files share the parser of the
// header, and each words its own errors.
namespace onmt {

inline constexpr std::size_t kSafetensorsLengthBytes = sizeof(std::uint64_t);

// The header's text; nothing if its length is above `most_bytes` or does not fit in the file. The
// file has at least kSafetensorsLengthBytes.
std::optional<std::string> read_safetensors_header(const File& file, std::uint64_t most_bytes);

struct SafetensorsEntry {
  // What is wrong with the entry. Unless it is `none`, only the name may be used.
  enum class Flaw : std::uint8_t { none, not_a_size, beyond_end, wrong_shape };

  std::string name;
  Flaw flaw = Flaw::none;
  std::size_t type = 0;  // An index into the caller's types, or their number for any other type.
  std::vector<std::int64_t> shape;
  std::uint64_t offset = 0;  // In the file.
  std::uint64_t bytes = 0;
};

// The tensors that a header describes, by name. Their bytes lie in [data_begin, data_end) of the
// file. `types` are the names, such as BF16, of the types that the caller can read; only for those
// is the shape compared with the bytes. Throws Json::exception if a key is missing or of a wrong
// type. It copies no JSON, so deep nesting is safe.
std::vector<SafetensorsEntry> parse_safetensors_entries(const Json& header,
                                                        std::span<const std::string_view> types,
                                                        std::uint64_t data_begin,
                                                        std::uint64_t data_end);

// The tensors of any program's safetensors file. Throws DataError if it is damaged.
StoredTensors read_safetensors(const Path& path);

}  // namespace onmt
