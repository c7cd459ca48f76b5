#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "onmt/model/decoding.h"
#include "onmt/model/parameter_set.h"
#include "onmt/model/positions.h"
#include "onmt/model/sequences.h"

namespace onmt {

// Pairs for teacher forcing: `target` holds one sequence of decoder inputs per source sentence.
struct Pass {
  Sequences source;
  Sequences target;
  BothSides<SequenceDropout> dropout;
  bool recomputes = false;  // A Transformer's layer keeps only its input for the backward pass.
};

// An encoder-decoder, for training and decoding. Only a packed one may serve several threads.
// Hidden states come back as [rows, hidden_size], ready for the output layer.
class Model {
 public:
  virtual ~Model() = default;

  [[nodiscard]] const ModelSpec& options() const { return options_; }
  [[nodiscard]] ParameterSet& parameters() { return parameters_; }
  [[nodiscard]] const ParameterSet& parameters() const { return parameters_; }
  [[nodiscard]] const ops::Parameter& embeddings(Side side) const { return *tables_[side]; }
  [[nodiscard]] const ops::Linear& output_layer() const { return output_; }

  // Adds the adapters, and gives the parameters that train a gradient of zeros. Throws UsageError
  // for a pattern or an adapter that finds nothing.
  void make_trainable(const TuningOptions& tuning = {});
  // A stack's lowest layers that no gradient reaches.
  [[nodiscard]] const BothSides<std::int64_t>& idle_layers() const { return idle_layers_; }

  // For translation on the CPU, in place of filling all values: `read` gives each parameter its
  // value in turn, and those of products are packed in `type`, so the fp32 model never exists
  // whole. The operand type is fp32.
  void load_packed(at::ScalarType type, const std::function<void(const ops::Parameter&)>& read);

  [[nodiscard]] virtual at::Tensor run(const Pass& pass) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Decoding> start_decoding() const = 0;

 protected:
  Model(const ModelSpec& options, BothSides<TokenId> vocabulary_sizes,
        at::ScalarType compute_type, at::Device device);

  // [rows, embedding size], fp32. It uses dropout site 0.
  [[nodiscard]] at::Tensor embed(Side side, const Sequences& sequences,
                                 const SequenceDropout& dropout) const;

 private:
  [[nodiscard]] bool is_chosen(const ops::Parameter& parameter, const TuningOptions& tuning) const;
  void count_idle_layers();
  [[nodiscard]] at::Tensor embed_without_adapter(Side side, const Sequences& sequences, float scale,
                                                 const ops::Dropout& dropout) const;

  ModelSpec options_;
  ParameterSet parameters_;
  BothSides<const ops::Parameter*> tables_;
  mutable std::map<std::int64_t, SinusoidalPositions> positions_;  // By width.
  ops::Linear output_;
  BothSides<std::int64_t> idle_layers_;
};

// "encoder" or "decoder": how the names of a side's parameters start.
std::string stack_name(Side side);

}  // namespace onmt
