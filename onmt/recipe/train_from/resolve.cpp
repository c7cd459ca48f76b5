// Finds and reads the checkpoint that a run with train_from takes its options from.

#include <ranges>
#include <set>
#include <utility>

#include "data/base/errors.h"
#include "data/base/json.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/checkpoint/quantization.h"
#include "onmt/model/spec_options.h"
#include "onmt/recipe/train_from/recipe_merger.h"
#include "onmt/train/resume/run_folder.h"
#include "onmt/train/resume/run_start.h"

namespace onmt {
namespace {

std::string matrix_precision(const TensorFile& file, const ModelDescription& description) {
  if (is_outline(file)) return file.metadata("outline");
  std::set<at::ScalarType> types;
  const auto shapes = description.make_model(at::kFloat, at::kMeta);
  for (const ops::Parameter& parameter : shapes->parameters().all()) {
    if (parameter.is_large_matrix())
      types.insert(stored_type(file, stored_weight_name(parameter.name)));
  }
  if (types.size() != 1 || types.contains(at::kFloat)) return "";
  if (types.contains(at::kChar)) return "int8";
  return types.contains(at::kHalf) ? "fp16" : "bf16";
}

CheckpointOptions read_checkpoint_options(const TensorFile& file, bool is_of_this_run) {
  ModelDescription stored = read_model_description(file);
  const auto& [source, target] = stored.vocabularies;
  const std::string precision = is_of_this_run ? "" : matrix_precision(file, stored);
  CheckpointOptions checkpoint{
      .name = file.name(),
      .is_of_this_run = is_of_this_run,
      .pipeline = std::move(stored.pipeline),
      .has_one_vocabulary = source == target,
      .start_token = target.tokens().at(static_cast<std::size_t>(target.specials().start)),
      .matrix_precision = precision,
      .is_outline = is_outline(file)};
  const Json model = spec_values(stored.options);
  for (const auto& [key, value] : model.items())
    checkpoint.model[key] = {value.is_string() ? value.get<std::string>() : value.dump()};
  if (file.has_metadata("run")) checkpoint.options = RunState::read(file).options;
  return checkpoint;
}

CheckpointOptions find_checkpoint_options(const Lineage& lineage, bool is_dry) {
  const auto steps = checkpoint_steps(lineage.save_model);
  for (const std::int64_t step : steps | std::views::reverse) {
    try {
      return read_checkpoint_options(TensorFile(checkpoint_path(lineage.save_model, step)),
                                     /*is_of_this_run=*/true);
    } catch (const DataError& error) {
      // An older checkpoint may still be whole. The run reports damaged ones later, when it looks
      // for the one to continue from.
      if (step == steps.front()) refuse_damaged_run(error);
    }
  }
  return read_checkpoint_options(open_train_from(lineage.train_from, /*accepts_outline=*/is_dry),
                                 /*is_of_this_run=*/false);
}

}  // namespace

TrainOptions resolve_options(Recipe& recipe) {
  const std::optional<Lineage> lineage = lineage_of(recipe);
  return lineage
             ? inherited_train_options(
                   recipe, find_checkpoint_options(*lineage, recipe.settings.boolean("dry_run")))
             : train_options(recipe);
}

}  // namespace onmt
