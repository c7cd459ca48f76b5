#include "onmt/formats/checkpoint/checkpoint_paths.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <string>

#include "data/base/atomic_file.h"
#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/foreign_files.h"
#include "data/input/line_reader.h"
#include "onmt/formats/checkpoint/converted_models.h"

namespace onmt {
namespace {

constexpr std::string_view kExtension = ".safetensors";

Path best_marker(const Path& save_model) {
  return with_suffix(save_model, ".best");
}

// The steps N for which checkpoint_path(N) + extra_suffix exists.
std::vector<std::int64_t> find_steps(const Path& save_model, std::string_view extra_suffix) {
  const std::string start = save_model.filename().string() + "_step_";
  std::vector<std::int64_t> steps;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(folder_of(save_model), no_folder)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(start)) continue;
    std::int64_t step = 0;
    std::from_chars(name.data() + start.size(), name.data() + name.size(), step);
    if (name == with_suffix(checkpoint_path(save_model, step), extra_suffix).filename()) {
      steps.push_back(step);
    }
  }
  std::ranges::sort(steps);
  return steps;
}

}  // namespace

Path checkpoint_path(const Path& save_model, std::int64_t step) {
  return with_suffix(save_model, fmt::format("_step_{}{}", step, kExtension));
}

std::vector<std::int64_t> checkpoint_steps(const Path& save_model) {
  return find_steps(save_model, "");
}

void remove_unfinished_checkpoints(const Path& save_model) {
  for (const std::int64_t step : find_steps(save_model, kTemporarySuffix)) {
    remove_file(with_suffix(checkpoint_path(save_model, step), kTemporarySuffix));
  }
}

void mark_best_checkpoint(const Path& save_model, std::optional<std::int64_t> step) {
  if (step) {
    write_atomically(best_marker(save_model),
                     checkpoint_path(save_model, *step).filename().string() + '\n');
  } else {
    remove_file(best_marker(save_model));
  }
}

Path run_prefix(const Path& given) {
  const bool is_folder =
      checkpoint_steps(given).empty() && !checkpoint_steps(given / "model").empty();
  return is_folder ? given / "model" : given;
}

Path resolve_model_path(const Path& given, std::string_view key, bool accepts_outline) {
  // A run of ours wins over an older model of Eole in the same folder.
  const bool is_run =
      std::filesystem::is_directory(given) && !checkpoint_steps(run_prefix(given)).empty();
  if (!is_run && is_foreign_model(given)) return converted_model(given, key, accepts_outline);
  if (path_exists(given) && !std::filesystem::is_directory(given)) return given;
  // Eole's names: the folder of a run, and step_N in it.
  const Path of_step = given.parent_path() / ("model_" + given.filename().string());
  if (path_exists(with_suffix(of_step, kExtension))) return with_suffix(of_step, kExtension);
  const Path model = run_prefix(given);
  if (const Path ours = Path(model).replace_extension(kExtension);
      model.extension() == ".pt" && path_exists(ours)) {
    return ours;
  }
  if (path_exists(best_marker(model))) {
    LineReader reader(File::open(best_marker(model)));
    std::string_view name;
    reader.next(name);
    if (std::filesystem::is_regular_file(folder_of(model) / name))
      return model.parent_path() / name;
    throw UsageError(fmt::format("{}: {} names '{}', which is missing; give a checkpoint's file",
                                 key, best_marker(model).string(), name));
  }
  const auto steps = checkpoint_steps(model);
  if (steps.empty()) {
    if (const ForeignFile* foreign = recognize_path(given))
      throw UsageError(fmt::format("{}: {}", key, foreign->describe(given.string())));
    if (model.extension() == ".pt") {
      throw UsageError(fmt::format("{}: {} is no checkpoint; this toolkit's checkpoints end in {}",
                                   key, model.string(), kExtension));
    }
    throw UsageError(
        fmt::format("{2}: {0} is no checkpoint, and there is no {0}_step_N{1}; give "
                    "a checkpoint, or the save_model of the recipe",
                    model.string(), kExtension, key));
  }
  return checkpoint_path(model, steps.back());
}

}  // namespace onmt
