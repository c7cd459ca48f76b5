#include "onmt/inference/jobs/model_defaults.h"

#include <fmt/ranges.h>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/options/values.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/converted_models.h"
#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/log/log.h"
#include "onmt/options/recipe.h"
#include "transforms/pipeline_json.h"
#include "transforms/text/prompt.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

struct ModelDefaults {
  std::map<std::string, std::string> search;
  PipelineSettings pipeline;
  std::string precision;  // May be empty.
};

// Empty for a checkpoint that is missing or damaged, which is reported after the options' faults.
ModelDefaults read_model_defaults(const Path& model) {
  const bool is_foreign = is_foreign_model(model);
  try {
    const TensorFile file(resolve_model_path(model));
    ModelDefaults defaults{.pipeline = pipeline_from_json(parse_json(file.metadata("pipeline")))};
    if (file.has_metadata("search")) parse_json(file.metadata("search")).get_to(defaults.search);
    if (file.has_metadata("precision"))
      parse_json(file.metadata("precision")).get_to(defaults.precision);
    return defaults;
  } catch (const std::exception&) {
    if (is_foreign) throw;
    return {};
  }
}

// Whether a default would contradict what the user has asked for.
bool yields_to_user(const std::string& key, const std::string& value, const Settings& settings) {
  const std::int64_t number = parse_integer(value).value_or(0);
  const auto given = [&](const char* other) {
    return settings.is_given(other) ? settings.integer(other) : -1;
  };
  return settings.is_given(key) || (key == "beam_size" && given("n_best") > number) ||
         (key == "max_length" && given("min_length") >= number) ||
         (key == "min_length" && given("max_length") > 0 && given("max_length") <= number) ||
         (key == "beam_rule" && settings.is_given("ratio"));
}

}  // namespace

TranslateOptions options_with_model_defaults(Recipe& recipe, bool takes_precision) {
  Settings& settings = recipe.settings;
  const Words models = settings.words_or_none("model");
  if (models.empty() || models[0].empty()) return translate_options(recipe);
  const auto [search, pipeline, precision] = read_model_defaults(models[0]);
  if (takes_precision && !precision.empty() && !settings.boolean("fp32") &&
      !settings.boolean("int8")) {
    settings.set(*find_option(recipe.groups, Command::translate, "precision"), {precision},
                 Origin::preset, models[0]);
  }
  const std::vector<OptionSpec> rows = search_rows();
  Tokens taken;
  for (const auto& [key, value] : search) {
    const OptionSpec* row = find_option(rows, key);
    if (row == nullptr)
      throw UsageError(
          fmt::format("{} sets {:.80}, which this release cannot run; upgrade", models[0], key));
    if (yields_to_user(key, value, settings)) continue;
    settings.set(*row, {value}, Origin::preset, "the generation settings of " + models[0]);
    taken.push_back(fmt::format("{} {}", key, value));
  }
  if (!taken.empty()) log::info("From the model's generation settings: {}", fmt::join(taken, ", "));
  const PublishedOptions published = PublishedOptions::from(pipeline.options);
  // A recipe's tgt_lang is for its corpora, whose lines may have OPUS-MT's tags already.
  const bool takes_tag = pipeline.uses(kMarian) && !pipeline.tags.empty() &&
                         settings.has("tgt_lang") && settings.origin("tgt_lang") == Origin::flag;
  if (pipeline.uses(kPrompt)) {
    // An answer's length has little to do with its prompt's.
    settings.set(*find_option(rows, "max_length_ratio"), {"0"}, Origin::preset, models[0]);
    PromptOptions prompt = PromptOptions::from(pipeline.options);
    prompt.prompt_template = settings.text_or("prompt_template", prompt.prompt_template);
    return translate_options(
        recipe, {prompt.names_language(Side::source), prompt.names_language(Side::target)},
        /*is_language_model=*/true);
  }
  return translate_options(recipe, {published.needs_language(Side::source),
                                    published.needs_language(Side::target) || takes_tag});
}

}  // namespace onmt
