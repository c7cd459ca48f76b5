#pragma once

#include <map>
#include <string>

#include "onmt/formats/huggingface/model_folder.h"

// What BART, mBART, M2M-100, Marian and Pegasus have in common in Transformers: the keys of their
// sizes, and the names of their tensors.
namespace onmt {

// The sizes, the activation, the biases and the norms' epsilon, with shared and tied tables.
ModelSpec read_bart_sizes(const ModelConfig& config, std::string_view default_activation);

// Those keys for a spec. Null if its layers are not of this kind, whatever its positions and the
// place of its norms. A bias that it lacks is exported as zeros.
Json write_bart_sizes(const ModelSpec& spec);

TableNames bart_table_names();

// Gives the tensors of a bare BartModel the prefix that they have in the whole class.
void complete_bart_names(ForeignWeights& weights);

// The values of any parameter but a table of tokens.
TensorStream take_bart_weight(ForeignWeights& weights, const ParameterName& name,
                              at::IntArrayRef shape);

// Imports a model with one vocabulary, whose description lacks only which of its tables are tied.
ImportedModel import_bart_layout(ModelFolder& folder, ForeignWeights& weights,
                                 ModelDescription description);

// Without a table of sinusoids, and with a final_logits_bias.
std::map<std::string, at::Tensor> bart_tensors(const Model& model);
// For a class that stores that table, which then need not be the one that it would compute.
std::map<std::string, at::Tensor> bart_tensors_with_sinusoids(const Model& model);

}  // namespace onmt
