#pragma once

#include <string>
#include <string_view>

#include "onmt/recipe/train_from/checkpoint_options.h"
#include "onmt/options/recipe.h"

namespace onmt {

// A recipe that is taking over a checkpoint's options, with notes for the log.
struct RecipeMerger {
  Recipe& recipe;
  const CheckpointOptions& checkpoint;
  Words taken;     // "optim adam".
  Words replaced;  // Differences in which the recipe has won.
  bool has_taken_transforms = false;

  // By the user or a preset. Ask before the option is set here.
  [[nodiscard]] bool states(std::string_view key) const;
  // Whether its value means something else than the words.
  [[nodiscard]] bool differs(std::string_view key, const Words& words) const;
  // "heads is 8, and 4 in the checkpoint", with `name` for the key.
  [[nodiscard]] std::string difference(std::string_view name, std::string_view key,
                                       const Words& words) const;

  // Whatever it was. By default the value ranks as a preset's, so it draws no idle warning.
  void set(std::string_view key, Words words, Origin origin = Origin::preset);
  // The value that the ancestor's run had for each of the keys, unless the recipe states one.
  void take_unstated(std::string_view keys);
};

// Each throws UsageError if the recipe and the ancestor do not go together.
void inherit_model(RecipeMerger& merger);
void inherit_learning(RecipeMerger& merger);
void inherit_tokenization(RecipeMerger& merger);
// What of the coding no option can say. `options` were read after inherit_tokenization.
void complete_tokenization(const RecipeMerger& merger, TrainOptions& options);

}  // namespace onmt
