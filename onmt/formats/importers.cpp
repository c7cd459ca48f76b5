#include "onmt/formats/importers.h"

#include <fmt/ranges.h>

#include <array>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/input/foreign_files.h"
#include "onmt/formats/huggingface/families.h"
#include "onmt/formats/huggingface/model_folder.h"
#include "onmt/formats/opennmt/opennmt_py.h"

namespace onmt {
namespace {

struct Importer {
  // For a Hugging Face folder, the model_type in its config.json.
  std::string_view name;
  ImportedModel (*read)(const ImportOptions&);
  // For any other kind of model, whether the path is one. These are asked first, in order.
  bool (*recognizes)(const Path&) = nullptr;
};

bool is_no_folder(const Path& path) {
  std::error_code missing;
  return !is_directory(path, missing);
}

constexpr std::array kImporters{
    Importer{.name = "opennmt-py", .read = import_opennmt_py, .recognizes = is_no_folder},
    Importer{.name = "marian", .read = import_marian},
};

// A file of weights stands for the model that it is a part of.
Path whole_model_of(Path path) {
  if (path.filename() == "model.safetensors" || path.filename() == "pytorch_model.bin") {
    if (path_exists(folder_of(path) / "config.json")) path = folder_of(path);
  }
  if (const Path described = Path(path).replace_extension(".pt");
      path.extension() == ".safetensors" && path_exists(described)) {
    path = described;
  }
  return path;
}

const Importer& importer_for(const ImportOptions& options) {
  for (const Importer& importer : kImporters) {
    if (importer.recognizes != nullptr && importer.recognizes(options.model)) return importer;
  }
  if (options.overrides != ImportOverrides{}) {
    throw UsageError(
        fmt::format("{} is a folder, which holds its own tokenizer; give only -model and -output",
                    options.model.string()));
  }
  const ModelConfig config = ModelFolder(options.model).read_config();
  const Json model_type = config.scalar("model_type");
  Tokens known;
  for (const Importer& importer : kImporters) {
    if (importer.recognizes != nullptr) continue;
    if (model_type == Json(importer.name)) return importer;
    known.push_back(Json(importer.name).dump());
  }
  config.refuse("model_type", model_type.dump(),
                fmt::format("only {} can be imported", fmt::join(known, ", ")));
}

}  // namespace

ImportedModel read_foreign_model(ImportOptions options) {
  options.model = whole_model_of(options.model);
  const ForeignFile* foreign = recognize_path(options.model);
  if (foreign != nullptr && !foreign->is_importable)
    throw UsageError("model: " + foreign->describe(options.model.string()));
  return importer_for(options).read(options);
}

}  // namespace onmt
