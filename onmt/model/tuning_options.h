#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/base/file.h"
#include "data/base/sides.h"
#include "data/base/text.h"
#include "data/options/option.h"

// The options that prepare a model for training: how its weights start, and which of them train.

namespace onmt {

class Settings;

enum class InitMethod : std::uint8_t { uniform, xavier_uniform, normal, transformer };
template <>
inline constexpr std::string_view kNames<InitMethod> = "uniform xavier_uniform normal transformer";

struct InitOptions {
  InitMethod method = InitMethod::uniform;
  double spread = 0.1;  // The bound for uniform, and the deviation for normal.
};

// The matrices of a Transformer layer, with OpenNMT-py's names for them. In a gated feed-forward
// layer, the result of up_projection multiplies the activation of inner's.
enum class LayerMatrix : std::uint8_t { query, keys, values, output, inner, outer, up_projection };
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

// When the backward pass runs a layer again, so that its activations need not be kept.
enum class Recomputation : std::uint8_t { when_needed, always, never };

// How a Transformer's frozen matrices are held. With int8, each row has a scale.
enum class FrozenPrecision : std::uint8_t { fp32, bf16, fp16, int8 };
template <>
inline constexpr std::string_view kNames<FrozenPrecision> = "fp32 bf16 fp16 int8";

// Which parameters train. By default, all do.
struct TuningOptions {
  Tokens freeze;  // Patterns over parameter names; see matches_pattern.
  Tokens train_only;
  BothSides<bool> frozen_stacks;  // The encoder and the decoder, without their embeddings.
  BothSides<bool> frozen_embeddings;
  // With it, only adapters train. They go on the matrices that the above would let train.
  std::optional<LoraOptions> lora;
  std::optional<Path> base_model;
  Recomputation recomputation = Recomputation::when_needed;
  FrozenPrecision frozen_precision = FrozenPrecision::fp32;
  double int8_share = 0;  // Of the run's last steps, in which the gemms get rounded weights.
};

std::vector<OptionSpec> init_rows();
std::vector<OptionSpec> tuning_rows();
// The last of tuning_rows, which the other commands that open an adapter take too.
OptionSpec base_model_option();

// These check the options against each other, and throw UsageError.
InitOptions init_options(const Settings& settings);
TuningOptions tuning_options(const Settings& settings);

}  // namespace onmt
