#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "data/base/file.h"

// The names of the files under one save_model prefix.
namespace onmt {

// {save_model}_step_{step}.safetensors
Path checkpoint_path(const Path& save_model, std::int64_t step);

// The steps that have a checkpoint, in rising order.
std::vector<std::int64_t> checkpoint_steps(const Path& save_model);

// Removes what saves that were killed have left behind.
void remove_unfinished_checkpoints(const Path& save_model);

// Writes {save_model}.best, or removes it if there is no step.
void mark_best_checkpoint(const Path& save_model, std::optional<std::int64_t> step);

// The save_model of a run that is named by that prefix, or by the folder of its model_step_N files.
Path run_prefix(const Path& given);

// What -model means: a file; a prefix, for its best checkpoint or else its newest; or a missing
// OpenNMT-py name, "..._step_N.pt", for our file of that step; or Eole's folder of a run or a step.
// Another toolkit's model, or an hf: name, gives its conversion; see converted_model.
// Throws UsageError, naming the option `key`, if there is none.
Path resolve_model_path(const Path& given, std::string_view key = "model",
                        bool accepts_outline = false);

}  // namespace onmt
