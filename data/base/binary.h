#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "data/base/errors.h"

// Writes and reads the little-endian numbers and length-prefixed fields of our binary formats.
namespace onmt {

static_assert(std::endian::native == std::endian::little, "the file formats are little-endian");

template <std::unsigned_integral Number>
void append_number(std::string& bytes, Number value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Appends a 32-bit length, and then the bytes.
inline void append_field(std::string& bytes, std::string_view field) {
  append_number(bytes, static_cast<std::uint32_t>(field.size()));
  bytes += field;
}

// Takes fields from the front of a buffer, which must outlive it.
class BinaryReader {
 public:
  // Reading past the end throws a DataError with `overrun_message`.
  BinaryReader(std::string_view bytes, std::string overrun_message)
      : rest_(bytes), overrun_message_(std::move(overrun_message)) {}

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) throw DataError(overrun_message_);
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <std::unsigned_integral Number>
  Number number() {
    Number value = 0;
    const std::string_view stored = bytes(sizeof value);
    std::memcpy(&value, stored.data(), stored.size());
    return value;
  }

  std::string_view field() { return bytes(number<std::uint32_t>()); }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  std::string overrun_message_;
};

}  // namespace onmt
