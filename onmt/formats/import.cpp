#include "onmt/formats/import.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/formats/model_paths.h"
#include "onmt/formats/huggingface/marian.h"
#include "onmt/formats/opennmt/opennmt_py.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

ImportedModel read_model(const ImportOptions& options) {
  Path path = options.model;
  // A file of weights stands for the model that it is a part of.
  if (path.filename() == "model.safetensors" || path.filename() == "pytorch_model.bin") {
    if (path_exists(folder_of(path) / "config.json")) path = folder_of(path);
  }
  if (const Path described = Path(path).replace_extension(".pt");
      path.extension() == ".safetensors" && path_exists(described)) {
    path = described;
  }
  std::error_code missing;
  if (!is_directory(path, missing)) return import_opennmt_py(path, options.overrides);
  if (options.overrides != ImportOverrides{}) {
    throw UsageError(
        fmt::format("{} is a folder, which holds its own tokenizer; give only -model and -output",
                    path.string()));
  }
  return import_marian(path);
}

}  // namespace

void import_model(const ImportOptions& options) {
  require_output_file(options.output, {});
  const auto [description, model, inputs] = read_model(options);
  for (const Path& input : inputs) {
    if (std::error_code missing; !equivalent(input, options.output, missing)) continue;
    throw UsageError(
        fmt::format("output: {} is also an input, and would be lost; name another file",
                    options.output.string()));
  }
  write_tensor_file(options.output, describe_model(description, model->parameters()));
  const Tokens& transforms = description.pipeline.transforms;
  log::info("Wrote {}: a {}, with {} source and {} target tokens. {}", options.output.string(),
            description.options.summary(), description.vocabularies.source.size(),
            description.vocabularies.target.size(),
            description.pipeline.tokenizes()
                ? "It takes plain text, and applies " + join_tokens(transforms)
                : "Its input must be tokenized as its training text was");
}

}  // namespace onmt
