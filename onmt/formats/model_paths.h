#pragma once

#include <span>

#include "onmt/formats/checkpoint/tensor_file.h"

// The files that onmt-model is told to read and write. These throw UsageError.
namespace onmt {

// `model` is whatever -model takes.
TensorFile open_model(const Path& model);

// Refuses an output that cannot be written, or that would replace an input or a run's checkpoint.
void require_output_file(const Path& output, std::span<const TensorFile> inputs);

}  // namespace onmt
