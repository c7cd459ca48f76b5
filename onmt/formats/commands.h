#pragma once

#include "onmt/formats/command_options.h"

// The actions of onmt-model that read or write models. Each throws UsageError, with nothing
// written, for inputs that it cannot use.
namespace onmt {

// Writes a model with the mean of the checkpoints' weights, and no optimizer or run state. They
// must all describe the same model.
void write_average(const AverageOptions& options);

// Writes one checkpoint's model in the chosen format and types, without optimizer or run state.
void write_release(const ReleaseOptions& options);

// Writes a whole model from a LoRA adapter and its base.
void write_merged(const MergeOptions& options);

// Prints what a checkpoint holds as JSON, without reading its weights.
void print_model_info(const Path& model);

// Writes another toolkit's model as a checkpoint of weights alone.
void import_model(const ImportOptions& options);
void write_trimmed(const TrimOptions& options);

}  // namespace onmt
