#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/vocabulary.h"
#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/model/model.h"
#include "transforms/pipeline_settings.h"

// The part of a checkpoint that translation needs. docs/checkpoint-format.md gives its keys.
namespace onmt {

// All that a checkpoint says about its model, apart from the weights.
struct ModelDescription {
  ModelSpec options;
  Vocabularies vocabularies;
  PipelineSettings pipeline;  // Only the transforms that translation applies.

  // Its parameters have no values yet.
  [[nodiscard]] std::unique_ptr<Model> make_model(at::ScalarType compute_type,
                                                  at::Device device = at::kCPU) const;
};

// The content of a checkpoint for this model. It refers to the parameters' values, without copying.
TensorFileContent describe_model(const ModelDescription& description,
                                 const ParameterSet& parameters);

ModelDescription read_model_description(const TensorFile& file);

bool is_adapter(const TensorFile& file);
// Throws UsageError for a LoRA adapter, as the two readers below do. adapter_file.h reads those.
void require_whole_model(const TensorFile& file);

// Reads the parameter of that name into `values`, whatever type it is stored in.
void read_weight(const TensorFile& file, const std::string& name, const at::Tensor& values);
void read_weights(const TensorFile& file, ParameterSet& parameters);

// "heads is 8, and 4 in the checkpoint" for each option that gives the weights another meaning.
std::vector<std::string> describe_conflicts(const ModelDescription& stored,
                                            const ModelSpec& options,
                                            const PipelineSettings& pipeline);

}  // namespace onmt
