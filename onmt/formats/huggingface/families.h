#pragma once

#include <span>
#include <string_view>

#include "onmt/formats/huggingface/model_folder.h"

// The classes of Transformers that are imported and exported, each in the file of its name.
namespace onmt {

struct ModelFamily {
  std::string_view model_type;  // As config.json has it.
  std::string_view model_class;

  // Both are null for a class that is only exported. The first refuses by name what the spec cannot
  // express. The second completes that spec from the tensors, and reads the rest of the folder.
  ModelSpec (*read_spec)(const ModelConfig&) = nullptr;
  ImportedModel (*read)(ModelFolder&, ModelSpec) = nullptr;

  // The keys of config.json for a model of this class. Null if it can express no such model.
  Json (*write_config)(const ModelSpec&) = nullptr;
  // Its tensors by their names, in fp32, for a spec that write_config takes.
  std::map<std::string, at::Tensor> (*tensors)(const Model&) = nullptr;
};

extern const ModelFamily kT5Family, kMt5Family, kBartFamily, kMbartFamily, kM2m100Family,
    kMarianFamily, kPegasusFamily, kLlamaFamily, kMistralFamily, kQwen2Family, kQwen3Family;

// An export takes the first that can express the model.
std::span<const ModelFamily* const> model_families();

// Throws UsageError, listing the others, for a model_type that cannot be imported.
const ModelFamily& family_of(const ModelConfig& config);

}  // namespace onmt
