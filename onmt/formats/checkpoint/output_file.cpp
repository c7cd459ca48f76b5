#include "onmt/formats/checkpoint/output_file.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/formats/checkpoint/converted_models.h"

namespace onmt {
namespace {

bool holds_run(const Path& path) {
  try {
    return path_exists(path) && TensorFile(path).has_metadata("run");
  } catch (const DataError&) {
    return false;
  }
}

}  // namespace

TensorFile open_model(const Path& model) {
  const Path path = resolve_model_path(model);
  require_readable(path, "model");
  return TensorFile(path);
}

void require_other_file(const Path& output, const Path& input) {
  if (std::error_code missing; !equivalent(input, output, missing)) return;
  throw UsageError(fmt::format("output: {} is also an input, and would be lost; name another file",
                               output.string()));
}

void require_output_file(const Path& output, std::span<const TensorFile> inputs) {
  for (const TensorFile& input : inputs) {
    for (const Path& file : files_behind(input)) require_other_file(output, file);
  }
  std::error_code missing;
  const auto existing = std::filesystem::status(output, missing);
  if (!output.has_filename() || (exists(existing) && !is_regular_file(existing))) {
    throw UsageError(fmt::format("output: {} is not an ordinary file; name one", output.string()));
  }
  if (holds_run(output)) {
    throw UsageError(
        fmt::format("output: {} is a checkpoint of a run, whose optimizer state would be lost; "
                    "name another file",
                    output.string()));
  }
  require_writable_folder(output, "output");
}

}  // namespace onmt
