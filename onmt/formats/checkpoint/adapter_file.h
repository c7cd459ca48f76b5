#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/base/json_fwd.h"
#include "onmt/formats/checkpoint/model_file.h"

// Checkpoints that hold only low-rank adapters, and name the base model with the other weights.
// docs/checkpoint-format.md gives their keys.
namespace onmt {

// The checkpoint's `adapter` entry for these parameters. A base that was named by a relative path
// is recorded as seen from the checkpoint's `folder`, so that the two can move together.
Json describe_adapters(const ParameterSet& parameters, const TensorFile& base, const Path& folder);

// Opens an adapter's base model: from `moved_to` if that is given, else from where it was, else
// from beside the adapter. Throws UsageError unless it has the very weights that the adapter was
// trained on.
TensorFile open_base(const TensorFile& adapter, const std::optional<Path>& moved_to);

// Reads any checkpoint as a whole model. For a LoRA adapter, that is its base with the adapters
// added in. It owns the open files, and several threads may read from it.
class MergedModel {
 public:
  MergedModel(TensorFile file, const std::optional<Path>& base_model);

  [[nodiscard]] const TensorFile& file() const { return file_; }
  [[nodiscard]] const std::optional<TensorFile>& base() const { return base_; }
  // An output layer that was tied to adapted embeddings is a matrix of its own here.
  [[nodiscard]] const ModelDescription& description() const { return description_; }

  // These fill a model that was made from that description. This object outlives the results.
  [[nodiscard]] WeightSource weights() const;
  [[nodiscard]] ScaledSource scaled_weights() const;

 private:
  struct Stored {
    std::string name;
    std::string weight;
    std::int64_t first_row = 0;
    double scale = 1;
  };

  void add_adapter(const Stored& adapter, const at::Tensor& weight) const;

  TensorFile file_;
  ModelDescription description_;
  std::optional<TensorFile> base_;
  std::vector<Stored> adapters_;
  std::string untied_from_;  // The base's name for the output layer's weight, if that differs.
};

}  // namespace onmt
