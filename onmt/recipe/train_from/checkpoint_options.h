#pragma once

#include <map>
#include <string>

#include "onmt/train/train_options.h"
#include "data/options/values.h"

namespace onmt {

// What a checkpoint says about the options of a run with train_from.
struct CheckpointOptions {
  std::string name;
  // The run has saved it, so it holds what was inherited when the run began.
  bool is_of_this_run = false;
  std::map<std::string, Words> model;  // Under the keys of a checkpoint's `model`.
  PipelineSettings pipeline;
  bool has_one_vocabulary = false;
  std::string start_token;
  std::map<std::string, Words> options;  // Of its run; empty if it holds weights alone.
};

// As train_options, once the ancestor's values are in the recipe; docs/fine-tuning.md has the
// rules. Logs where they came from. Whether the weights suit the result is not checked.
TrainOptions inherited_train_options(Recipe& recipe, const CheckpointOptions& checkpoint);

}  // namespace onmt
