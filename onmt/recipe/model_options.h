#pragma once

#include <cstdint>

namespace onmt {

class Settings;

// All that decides the parameters' shapes and what the model computes with them.
struct ModelOptions {
  std::int64_t encoder_layers = 2;
  std::int64_t decoder_layers = 2;
  std::int64_t hidden_size = 512;
  std::int64_t heads = 8;  // Divides hidden_size.
  std::int64_t feed_forward_size = 2048;
  bool pre_norm = true;  // Else the norm follows each residual sum.
  double norm_epsilon = 1e-6;
  bool sinusoidal_positions = true;  // Also scales the embeddings by sqrt(hidden_size).
  bool share_embeddings = false;     // Between encoder and decoder.
  bool tie_output = false;           // The output layer's weight is the decoder's table.
  bool attention_bias = false;
  bool feed_forward_bias = false;
  bool output_bias = true;

  bool operator==(const ModelOptions&) const = default;
};

enum class InitMethod : std::uint8_t { uniform, xavier_uniform, transformer };

struct InitOptions {
  InitMethod method = InitMethod::transformer;
  double uniform_bound = 0.1;
};

struct DropoutRates {
  double residual = 0;  // On embeddings and sublayer outputs.
  double attention = 0;
  double activation = 0;
};

// These check the options against each other, and throw UsageError.
ModelOptions model_options(const Settings& settings);
InitOptions init_options(const Settings& settings);

}  // namespace onmt
