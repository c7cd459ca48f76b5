#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/base/file.h"
#include "onmt/formats/checkpoint/quantization_options.h"
#include "onmt/formats/import/import_options.h"
#include "onmt/metrics/score_files.h"

// The options of onmt-model's actions.
namespace onmt {

struct Recipe;

struct AverageOptions {
  std::vector<Path> models;
  Path output;
  // If one of these is above 0, `models` is one run, and so many of its checkpoints are taken.
  std::size_t last = 0;
  std::size_t best = 0;
};

enum class ReleaseFormat : std::uint8_t { safetensors, ctranslate2, huggingface };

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

struct TrimOptions {
  Path model;
  Path output;
  BothSides<std::vector<Path>> texts;
  Tokens source_prefix;
  TextFormat format;
};

std::vector<OptionSpec> average_rows();
std::vector<OptionSpec> release_rows();
std::vector<OptionSpec> info_rows();
std::vector<OptionSpec> score_rows();
std::vector<OptionSpec> merge_rows();
std::vector<OptionSpec> import_rows();
std::vector<OptionSpec> trim_rows();

// These throw UsageError.
AverageOptions average_options(const Recipe& recipe);
ReleaseOptions release_options(const Recipe& recipe);
MergeOptions merge_options(const Recipe& recipe);
ImportOptions import_options(const Recipe& recipe);
TrimOptions trim_options(const Recipe& recipe);
Path inspected_model(const Recipe& recipe);
Path output_path(const Settings& settings);
ScoreOptions score_options(const Recipe& recipe);

}  // namespace onmt
