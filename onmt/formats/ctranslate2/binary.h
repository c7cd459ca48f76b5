#pragma once

#include <string>

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/checkpoint/quantization_options.h"

// CTranslate2's model.bin: binary version 6, and revision 7 of its TransformerSpec.
namespace onmt {

// What CTranslate2 cannot express of such a model, in the recipe's terms; empty if nothing.
std::string ctranslate2_obstacle(const ModelSpec& spec);

// The model has no obstacle, and finite weights. A tensor that has several names is stored once. As
// in CTranslate2's own converters, integers are for the variables named `weight`. Throws UsageError
// for a tensor that the file cannot hold.
void write_ctranslate2_binary(const Path& path, const ModelDescription& description,
                              const Model& model, const Quantization& quantization);

}  // namespace onmt
