#pragma once

#include <cstdint>
#include <optional>

#include "data/base/file.h"
#include "data/base/sides.h"
#include "data/base/text.h"
#include "data/options/enum_names.h"

namespace onmt {

class Settings;

// OpenNMT-py's names for the matrices of a Transformer layer.
enum class LayerMatrix : std::uint8_t { query, keys, values, output, inner, outer, factor };
template <>
inline constexpr std::string_view kNames<LayerMatrix> =
    "linear_query linear_keys linear_values final_linear w_1 w_2 w_3";

struct LoraOptions {
  std::vector<LayerMatrix> matrices;
  bool adapts_embeddings = false;
  std::int64_t rank = 2;
  double alpha = 1;
  double dropout = 0;
};

enum class Recomputation : std::uint8_t { when_needed, always, never };

// What trains, and what is kept for it. The default is everything.
struct TuningOptions {
  Tokens freeze;  // Patterns over parameter names; see matches_pattern.
  Tokens train_only;
  BothSides<bool> frozen_stacks;  // The encoder and the decoder, without their embeddings.
  BothSides<bool> frozen_embeddings;
  std::optional<LoraOptions>
      lora;  // Then only adapters train, on the matrices that the rest leaves.
  std::optional<Path> base_model;
  Recomputation recomputation = Recomputation::when_needed;
};

// Checks the options against each other, and throws UsageError.
TuningOptions tuning_options(const Settings& settings);

}  // namespace onmt
