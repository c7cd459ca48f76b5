#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/base/file.h"
#include "onmt/metrics/score_files.h"
#include "data/options/enum_names.h"

namespace onmt {

struct Recipe;

struct AverageOptions {
  std::vector<Path> models;
  Path output;
};

enum class IntegerType : std::uint8_t { none, int8, int16 };
template <>
inline constexpr std::string_view kNames<IntegerType> = "none int8 int16";

enum class FloatType : std::uint8_t { float32, float16, bfloat16 };
template <>
inline constexpr std::string_view kNames<FloatType> = "float32 float16 bfloat16";

// How released weights are stored.
struct Quantization {
  IntegerType matrices = IntegerType::none;
  FloatType others = FloatType::float32;  // All that is not stored as integers.

  // As CTranslate2 spells it: "float16", "int8", "int8_float16".
  [[nodiscard]] std::string name() const;
};

enum class ReleaseFormat : std::uint8_t { safetensors, ctranslate2 };

struct ReleaseOptions {
  Path model;
  Path output;
  ReleaseFormat format = ReleaseFormat::safetensors;
  Quantization quantization;  // int16 only for CTranslate2.
};

struct MergeOptions {
  Path adapter;
  std::optional<Path> base_model;
  Path output;
};

// These throw UsageError.
AverageOptions average_options(const Recipe& recipe);
ReleaseOptions release_options(const Recipe& recipe);
MergeOptions merge_options(const Recipe& recipe);
Path inspected_model(const Recipe& recipe);
ScoreOptions score_options(const Recipe& recipe);

}  // namespace onmt
