#include "onmt/formats/convert_options.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "onmt/options/common_options.h"
#include "onmt/options/recipe.h"
#include "onmt/train/validation_options.h"

namespace onmt {
namespace {

Path output_path(const Settings& settings) {
  if (!settings.has("output")) throw UsageError("-output is missing; name the file to write");
  return settings.text("output");
}

Quantization quantization_named(std::string_view name) {
  if (name == "fp16") return {.others = FloatType::float16};
  if (name == "bf16") return {.others = FloatType::bfloat16};
  // A name has one part or two, and a part that is not of the type asked for gives its default.
  const Tokens parts = split_tokens(replace_all(name, "_", " "));
  return {.matrices = value_named<IntegerType>(parts.front()),
          .others = value_named<FloatType>(parts.back())};
}

}  // namespace

std::string Quantization::name() const {
  if (matrices == IntegerType::none) return name_of(others);
  return name_of(matrices) + (others == FloatType::float32 ? "" : "_" + name_of(others));
}

AverageOptions average_options(const Recipe& recipe) {
  const Words models = recipe.settings.words_or_none("models");
  if (models.empty()) throw UsageError("-models is missing; give a checkpoint");
  return {.models = {models.begin(), models.end()}, .output = output_path(recipe.settings)};
}

ReleaseOptions release_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  ReleaseOptions options{.model = inspected_model(recipe),
                         .output = output_path(settings),
                         .quantization = quantization_named(settings.text("quantization"))};
  if (settings.text("format") == "ctranslate2") {
    options.format = ReleaseFormat::ctranslate2;
  } else if (options.quantization.matrices == IntegerType::int16) {
    throw UsageError(
        "quantization: int16 needs -format ctranslate2; otherwise use float16 or int8");
  }
  return options;
}

MergeOptions merge_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  MergeOptions options{.adapter = inspected_model(recipe), .output = output_path(settings)};
  if (settings.has("base_model")) options.base_model = settings.text("base_model");
  return options;
}

Path inspected_model(const Recipe& recipe) {
  if (!recipe.settings.has("model")) throw UsageError("-model is missing; give a checkpoint");
  return recipe.settings.text("model");
}

ScoreOptions score_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  if (!settings.has("ref")) throw UsageError("-ref is missing; give the file of references");
  ScoreOptions options{.references = settings.text("ref"),
                       .tokenizer = value_named<BleuTokenizer>(settings.text("bleu_tokenizer")),
                       .lowercase = settings.boolean("lowercase"),
                       .format = text_format(settings)};
  if (settings.text_or("hyp", "-") != "-") options.hypotheses = settings.text("hyp");
  return options;
}

}  // namespace onmt
