#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/errors.h"
#include "onmt/formats/checkpoint/model_file.h"
#include "onmt/train/optim/optimizer.h"
#include "onmt/train/resume/run_start.h"

// Moves a run's tensors into and out of checkpoints: the weights, the optimizer's state and the
// moving average. docs/checkpoint-format.md gives their names.
namespace onmt {

// Ends a run whose numbers are no longer finite.
class Diverged : public RunError {
 public:
  explicit Diverged(std::string_view finding);
};

// A token that two vocabularies have in common.
struct KeptToken {
  TokenId former_id = 0;
  TokenId id = 0;
};

// Compares tokens by their text, the special ones included.
std::vector<KeptToken> kept_tokens(const Vocabulary& former, const Vocabulary& updated);

// The TrainingRun owns it and all that it refers to, and the training thread calls it between
// steps. It writes no file itself; see Saver.
class Checkpointer {
 public:
  Checkpointer(const ModelDescription& description, Model& model, Optimizer& optimizer,
               WeightAverage& average)
      : description_(description), model_(model), optimizer_(optimizer), average_(average) {}

  // Gives all tensors their first values, from start.checkpoint or else from the seed. Throws
  // UsageError if the checkpoint was made with another optimizer or other adapters.
  void restore(const RunStart& start, const TrainOptions& options, std::uint64_t seed);

  // The result refers to the live tensors. Throws Diverged if a weight is not finite.
  [[nodiscard]] TensorFileContent content(const RunState& state) const;

 private:
  // Reads the frozen weights of a run with LoRA from its base model. `start` is that base or,
  // unless `is_base`, the run's own checkpoint, which then gives the adapters.
  void read_adapted(const TensorFile& start, bool is_base, const TrainOptions& options);
  void store_frozen_as_they_came(TensorFileContent& content) const;

  const ModelDescription& description_;
  Model& model_;
  Optimizer& optimizer_;
  WeightAverage& average_;
  // By name, the frozen weights that came in another type than fp32.
  std::map<std::string, Narrowing> narrowed_;
  std::optional<std::string> adapters_;  // With LoRA, the checkpoint's entry `adapter`.
};

}  // namespace onmt
