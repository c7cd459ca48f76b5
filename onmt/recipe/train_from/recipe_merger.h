#pragma once

#include <map>
#include <string>
#include <string_view>

#include "onmt/options/recipe.h"
#include "onmt/train/options/train_options.h"
#include "transforms/pipeline_settings.h"

// Completes a recipe that has train_from with the options of the checkpoint, by the rules in
// docs/fine-tuning.md. The model, the transforms and the optimizers each list their own keys, so a
// new option of theirs is inherited without a change here.

namespace onmt {

// The options of onmt-train. With train_from, the recipe is completed from the run's newest
// readable checkpoint, or from the file that train_from names until the run has one. It writes
// nothing, so every rank may call it.
TrainOptions resolve_options(Recipe& recipe);

// What a checkpoint says about options.
struct CheckpointOptions {
  std::string name;
  // True if this run saved it, and is now continuing. It then holds what the run inherited when it
  // began.
  bool is_of_this_run = false;
  std::map<std::string, Words> model;  // As spec_values gives them.
  PipelineSettings pipeline;
  bool has_one_vocabulary = false;
  std::string start_token;
  // The narrow type that all its matrices have, as a value of frozen_precision; else empty.
  std::string matrix_precision;
  bool is_outline = false;
  std::map<std::string, Words> options;  // All options of its run; empty if it holds only weights.
};

// Puts the checkpoint's values into the recipe, logs which they are, and returns train_options of
// the result. It does not check that the checkpoint's weights suit them.
TrainOptions inherited_train_options(Recipe& recipe, const CheckpointOptions& checkpoint);

// The state of one call of inherited_train_options. The rest of this header is for that call alone.
struct RecipeMerger {
  Recipe& recipe;
  const CheckpointOptions& checkpoint;
  Words taken;     // For the log: values from the checkpoint, such as "optim adam".
  Words replaced;  // For the log: differences in which the recipe has won.
  bool has_taken_transforms = false;

  // Whether the user or a preset has set the option. It is also true after `set`, so ask first.
  [[nodiscard]] bool states(std::string_view key) const;
  // Whether the recipe's value differs from the words in meaning, and not only in spelling.
  [[nodiscard]] bool differs(std::string_view key, const Words& words) const;
  // "heads is 8, and 4 in the checkpoint", with `name` in place of the key.
  [[nodiscard]] std::string difference(std::string_view name, std::string_view key,
                                       const Words& words) const;

  // Replaces the option's value, whatever its origin. By default the new value ranks as a preset's,
  // so that there is no warning if it has no effect.
  void set(std::string_view key, Words words, Origin origin = Origin::preset);
  // Gives each of the keys its value in the checkpoint's run, unless the recipe states one.
  void take_unstated(std::string_view keys);
};

// These throw UsageError if the recipe and the checkpoint do not go together.
void inherit_model(RecipeMerger& merger);
void inherit_tokenization(RecipeMerger& merger);

// Adds to `options`, which were read after inherit_tokenization, the parts of the checkpoint's
// tokenization that no option can express: its tags, and whether its subword models are kept.
void complete_tokenization(const RecipeMerger& merger, TrainOptions& options);

}  // namespace onmt
