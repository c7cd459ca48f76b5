#pragma once

#include <cstdint>
#include <string>

#include "data/options/option.h"

// The types in which released weights can be stored.
namespace onmt {

enum class IntegerType : std::uint8_t { none, int8, int16 };
template <>
inline constexpr std::string_view kNames<IntegerType> = "none int8 int16";

enum class FloatType : std::uint8_t { float32, float16, bfloat16 };
template <>
inline constexpr std::string_view kNames<FloatType> = "float32 float16 bfloat16";

struct Quantization {
  IntegerType matrices = IntegerType::none;
  FloatType others = FloatType::float32;  // All that is not stored as integers.

  // As CTranslate2 spells it: "float16", "int8", "int8_float16".
  [[nodiscard]] std::string name() const {
    if (matrices == IntegerType::none) return name_of(others);
    return name_of(matrices) + (others == FloatType::float32 ? "" : "_" + name_of(others));
  }
};

}  // namespace onmt
