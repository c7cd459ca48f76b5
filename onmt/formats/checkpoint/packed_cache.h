#pragma once

#include <optional>
#include <string>

#include "onmt/formats/checkpoint/tensor_file.h"
#include "onmt/model/parameter_set.h"

// Keeps a released model's packed weights from one start to the next. Their layout depends on the
// processor, so they lie in the user's cache and not in the model's file.
namespace onmt {

// The cache's entry for one model on this kind of processor. An entry that is missing, outdated or
// damaged only costs time, and so does a cache that cannot be written. One thread uses the object,
// and several processes may use the cache at once.
class PackedCache {
 public:
  // Whether there is such an entry. A run's checkpoints are too many and too short-lived, and
  // weights in floats would take up to four times the model's own size.
  static bool serves(const TensorFile& model, at::ScalarType packed_type);

  PackedCache(const TensorFile& model, at::ScalarType packed_type, bool has_shortlist);

  // Nothing if the weight must be packed anew.
  [[nodiscard]] std::optional<ops::cpu::PackedParts> read(const ops::Parameter& parameter);

  // Writes the entry from the filled parameters, unless they all came from it. It then removes the
  // entries of models that are gone, so that the cache does not grow with them.
  void keep(const ParameterSet& parameters) const;

 private:
  void give_up(const std::exception& error);

  Path model_;
  std::string model_checksum_;
  Path path_;
  std::optional<TensorFile> entry_;
};

}  // namespace onmt
