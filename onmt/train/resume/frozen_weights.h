#pragma once

#include <map>
#include <optional>
#include <string>

#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/model/parameter_set.h"
#include "onmt/train/train_options.h"
#include "onmt/train/resume/stored_values.h"

namespace onmt {

// How checkpoints hold the weights that do not train: in the type they came in, or under LoRA not
// at all.
class FrozenWeights {
 public:
  // After they have been read from there.
  void keep_types(const StoredValues& stored, const ParameterSet& parameters);

  // For LoRA, in place of reading the weights; the adapters have their first values. `start` is the
  // base or, unless `is_base`, the run's own checkpoint, which must have the same adapters.
  void read_adapted(const TensorFile& start, bool is_base, const ParameterSet& parameters,
                    const TrainOptions& options);

  // To what describe_model gave.
  void apply_to(TensorFileContent& content, const ParameterSet& parameters) const;

 private:
  std::map<std::string, Narrowing> narrowed_;  // By the parameter's name.
  std::optional<std::string> adapters_;        // The checkpoint's entry.
};

}  // namespace onmt
