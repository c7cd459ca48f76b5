#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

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

// One entry for each live hypothesis, in the order of their sentences.
struct NextTokens {
  std::vector<TokenId> tokens;
  std::vector<std::int32_t> sentences;
  std::vector<std::int32_t> parents;  // Rows of the previous call; empty in the first.
  // If set, it receives attention's scores, [hypotheses, rows of all sources]: in a Transformer
  // those of the last layer's first head. An RNN must have attention.
  at::Tensor* source_scores = nullptr;
};

// What a model keeps of some sentences and their hypotheses from token to token. It is made and
// used without gradients, and the model outlives it.
class Decoding {
 public:
  virtual ~Decoding() = default;
  virtual at::Tensor advance(const NextTokens& next) = 0;
};

// An encoder-decoder, for training and decoding. One thread uses it at a time. Hidden states come
// back as [rows, hidden_size], ready for the output layer.
class Model {
 public:
  virtual ~Model() = default;

  [[nodiscard]] ParameterSet& parameters() { return parameters_; }
  [[nodiscard]] const ParameterSet& parameters() const { return parameters_; }
  [[nodiscard]] const ops::Parameter& embeddings(Side side) const { return *tables_[side]; }
  [[nodiscard]] const ops::Affine& output_layer() const { return output_; }

  // Gives all other parameters a gradient of zeros.
  void make_trainable(const FrozenParts& frozen = {});

  [[nodiscard]] virtual at::Tensor run(const Pass& pass) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Decoding> start_decoding(const Sequences& source) const = 0;

 protected:
  Model(const ModelOptions& options, BothSides<TokenId> vocabulary_sizes,
        at::ScalarType operand_type, at::Device device);

  [[nodiscard]] const ModelOptions& options() const { return options_; }
  // [rows, embedding size], fp32. It uses dropout site 0.
  [[nodiscard]] at::Tensor embed(Side side, const Sequences& sequences,
                                 const SequenceDropout& dropout) const;

 private:
  ModelOptions options_;
  ParameterSet parameters_;
  BothSides<const ops::Parameter*> tables_;
  mutable std::map<std::int64_t, SinusoidalPositions> positions_;  // By width.
  ops::Affine output_;
};

// "encoder" or "decoder": how the names of a side's parameters start.
std::string stack_name(Side side);

}  // namespace onmt
