#pragma once

#include <memory>

#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/formats/checkpoint/quantization_options.h"

// A checkpoint's model without what only training needs. Both functions throw DataError if a weight
// is not finite.
namespace onmt {

// In fp32. A model for another toolkit gets ModelDescription::for_search's weights.
std::unique_ptr<Model> read_finite_model(const TensorFile& file,
                                         const ModelDescription& description, bool is_exported);

// The content of a checkpoint with that description, and the file's weights in the given types.
TensorFileContent released_model(const TensorFile& file, const ModelDescription& description,
                                 const Quantization& quantization);

}  // namespace onmt
