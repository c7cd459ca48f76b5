#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/shortlist.h"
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
  // Options of search by their keys, which replace onmt-translate's defaults. They are a published
  // model's own, and training does not pass them on.
  std::map<std::string, std::string> search;
  // The heads that lambda_align has taught to align, if any. The layer counts from 0, and `heads`
  // is at least 1. Their mean, in the step that predicts a target token, lies on the source tokens
  // that this token translates.
  std::optional<AttentionView> guided_attention;
  std::shared_ptr<const Shortlist> shortlist;  // May be null. Training does not pass it on either.

  // Its parameters have no values yet.
  [[nodiscard]] std::unique_ptr<Model> make_model(at::ScalarType compute_type,
                                                  at::Device device = at::kCPU) const;

  // The same weights, for a model that translates. A Marian model has no padding token;
  // Transformers adds one, whose logit is arbitrary. Its bias is made so low that the other tokens'
  // probabilities sum to 1, which banning it after the softmax would not do.
  [[nodiscard]] WeightSource for_search(WeightSource weights) const;
};

// The content of a checkpoint for this model. It refers to the parameters' values, without copying.
TensorFileContent describe_model(const ModelDescription& description,
                                 const ParameterSet& parameters);

// The same with the weights of a file, as they are stored there. The file outlives the result.
TensorFileContent with_stored_weights(const ModelDescription& description, const TensorFile& file);

ModelDescription read_model_description(const TensorFile& file);
// That one member of it. It is nothing if a model of this spec lacks those heads.
std::optional<AttentionView> read_guided_attention(const TensorFile& file, const ModelSpec& spec);

// The tensor's name for a parameter's.
std::string stored_weight_name(const std::string& parameter);

// An outline has a model's sizes, and neither its weights nor its tokenizer. Its entry `outline` is
// the frozen_precision that its weights are said to have, or empty.
bool is_outline(const TensorFile& file);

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

// The ways in which two models would cut a text differently, or give its tokens other ids.
std::vector<std::string> describe_token_conflicts(const ModelDescription& stored,
                                                  const ModelDescription& other);

}  // namespace onmt
