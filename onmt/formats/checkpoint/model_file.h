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

// All of it but the weights.
struct ModelDescription {
  ModelSpec options;
  Vocabularies vocabularies;
  PipelineSettings pipeline;  // For translation.

  // Its parameters have no values yet.
  [[nodiscard]] std::unique_ptr<Model> make_model(at::ScalarType compute_type,
                                                  at::Device device = at::kCPU) const;
};

// The result refers to the parameters' values, without copying them.
TensorFileContent describe_model(const ModelDescription& description,
                                 const ParameterSet& parameters);

ModelDescription read_model_description(const TensorFile& file);
// The weights of an adapter's checkpoint are read through adapter_file.h; these refuse it.
bool is_adapter(const TensorFile& file);
void require_whole_model(const TensorFile& file);
void read_weight(const TensorFile& file, const ops::Parameter& parameter);
void read_weights(const TensorFile& file, const ParameterSet& parameters);

// "heads is 8, and 4 in the checkpoint" for each option that gives the weights another meaning.
std::vector<std::string> describe_conflicts(const ModelDescription& stored,
                                            const ModelSpec& options,
                                            const PipelineSettings& pipeline);

}  // namespace onmt
