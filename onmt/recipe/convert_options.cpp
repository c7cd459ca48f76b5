#include "onmt/recipe/convert_options.h"

#include <fmt/format.h>

#include "data/errors.h"
#include "onmt/recipe/common_options.h"
#include "onmt/recipe/settings.h"
#include "onmt/recipe/validation_options.h"

namespace onmt {

AverageOptions average_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  const std::string_view key = recipe.command == Command::average ? "models" : "model";
  const Words models = settings.words_or_none(key);
  if (models.empty()) throw UsageError(fmt::format("-{} is missing; give a checkpoint", key));
  if (!settings.has("output")) throw UsageError("-output is missing; name the file to write");
  return {.models = {models.begin(), models.end()}, .output = settings.text("output")};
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
