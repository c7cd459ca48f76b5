#pragma once

#include <span>

#include "onmt/formats/checkpoint/tensor_file.h"

// The checks of a command that reads models and writes one. They throw UsageError.
namespace onmt {

// `model` is whatever -model takes.
TensorFile open_model(const Path& model);

void require_other_file(const Path& output, const Path& input);

// Refuses an output that cannot be written, or that would replace an input or a run's checkpoint.
void require_output_file(const Path& output, std::span<const TensorFile> inputs);

}  // namespace onmt
