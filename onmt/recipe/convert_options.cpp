#include "onmt/recipe/convert_options.h"

#include <fmt/format.h>

#include "data/errors.h"
#include "onmt/recipe/settings.h"

namespace onmt {

AverageOptions average_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  const std::string_view key = recipe.command == Command::average ? "models" : "model";
  const Words models = settings.words_or_none(key);
  if (models.empty()) throw UsageError(fmt::format("-{} is missing; give a checkpoint", key));
  if (!settings.has("output")) throw UsageError("-output is missing; name the file to write");
  return {.models = {models.begin(), models.end()}, .output = settings.text("output")};
}

}  // namespace onmt
