#pragma once

#include <string>
#include <vector>

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/preprocess/options/data_options.h"

// Whether a checkpoint can serve a recipe.
namespace onmt {

// "hidden_size is 64, and 32 in the checkpoint" for each option that asks for other weights than
// the stored ones. Empty if they fit.
std::vector<std::string> shape_conflicts(const ModelSpec& stored, const ModelSpec& wanted);

// Whether a corpus needs a kind of subword model that the checkpoint does not hold.
bool lacks_subwords(const ModelDescription& stored, const DataOptions& data);

}  // namespace onmt
