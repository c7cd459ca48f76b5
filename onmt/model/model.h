#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "onmt/model/parameter_set.h"
#include "onmt/model/positions.h"
#include "onmt/model/sequences.h"

// What training and search see of any model, with the embeddings and output layer that all share.

namespace onmt {

struct AlignmentGuide;
struct OutputShortlist;

// Pairs for teacher forcing: `target` holds one sequence of decoder inputs per source sentence.
// A language model reads the source's last token in place of the target's first.
struct Pass {
  Sequences source;
  Sequences target;
  BothSides<SequenceDropout> dropout;
  bool recomputes = false;  // A Transformer's layer keeps only its input for the backward pass.
  std::shared_ptr<AlignmentGuide> guide;  // May be null. Only for a Transformer with an encoder.
};

inline constexpr std::int32_t kNoParent = -1;

// One entry for each live hypothesis, in the order of their sentences. A sentence that has none is
// forgotten.
struct NextTokens {
  std::vector<TokenId> tokens;
  std::vector<std::int32_t> sentences;  // Numbered from 0 as they were added.
  std::vector<std::int32_t> parents;    // Rows of the previous call; kNoParent for a start token.
};

// Asks for the attention to the source, averaged over neighbouring heads of one Transformer layer.
// An RNN has only one attention, and gives that for any view.
struct AttentionView {
  std::int64_t layer = -1;  // Negative counts from the end.
  std::int64_t heads = 1;   // 0 is all.
  std::int64_t first_head = 0;

  bool operator==(const AttentionView&) const = default;
};

struct DecodedStep {
  at::Tensor hidden;  // [hypotheses, hidden_size]
  // For each view: [hypotheses, at least their longest source], fp32.
  std::vector<at::Tensor> attention;
};

// What a model keeps of some sentences and their hypotheses from token to token. One search owns it
// and calls it from one thread, without gradients. The model outlives it. After an exception it
// must be discarded.
class Decoding {
 public:
  virtual ~Decoding() = default;

  // If not, sentences may be added only when all earlier ones are done.
  [[nodiscard]] virtual bool takes_sentences_midway() const = 0;
  // Encodes the sentences, or reads them as prompts. They start in the next call of advance.
  virtual void add(const Sequences& source) = 0;
  // The model must have each layer and head that the views name; an RNN must have attention.
  virtual DecodedStep advance(const NextTokens& next, std::span<const AttentionView> views) = 0;
  // The same, but the result may lack `hidden`. All calls to one object must be of one kind, and
  // these must have the same views.
  virtual DecodedStep attend(const NextTokens& next, std::span<const AttentionView> views) {
    return advance(next, views);
  }
};

// An encoder-decoder or a language model, owned by whoever called make_model. Several threads may
// decode with it if its weights are packed; otherwise it is for one thread. Hidden states come back
// as [rows, hidden_size], ready for the output layer.
class Model {
 public:
  virtual ~Model() = default;

  [[nodiscard]] const ModelSpec& spec() const { return spec_; }
  [[nodiscard]] ParameterSet& parameters() { return parameters_; }
  [[nodiscard]] const ParameterSet& parameters() const { return parameters_; }
  [[nodiscard]] const ops::Parameter& embeddings(Side side) const { return *tables_[side]; }
  [[nodiscard]] const ops::Linear& output_layer() const { return output_; }

  // If there is one, search chooses among its tokens.
  [[nodiscard]] const OutputShortlist* shortlist() const { return shortlist_.get(); }
  void set_shortlist(std::shared_ptr<const OutputShortlist> shortlist) {
    shortlist_ = std::move(shortlist);
  }

  // Lets the parameters that `trains` picks train. make_trainable picks them by a recipe's options.
  void choose_trained(const std::function<bool(const ops::Parameter&)>& trains,
                      at::ScalarType frozen_type = at::kFloat);
  // For each stack, how many of its lowest layers the backward pass does not reach, because nothing
  // in or below them trains.
  [[nodiscard]] const BothSides<std::int64_t>& idle_layers() const { return idle_layers_; }

  [[nodiscard]] virtual at::Tensor run(const Pass& pass) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Decoding> start_decoding() const = 0;

 protected:
  Model(const ModelSpec& spec, BothSides<TokenId> vocabulary_sizes, at::ScalarType compute_type,
        at::Device device);

  // Returns [rows, embedding size] in fp32. It uses dropout site 0.
  [[nodiscard]] at::Tensor embed(Side side, const Sequences& sequences,
                                 const SequenceDropout& dropout) const;

 private:
  [[nodiscard]] at::Tensor embed_without_adapter(Side side, const Sequences& sequences, float scale,
                                                 const ops::Dropout& dropout) const;

  ModelSpec spec_;
  ParameterSet parameters_;
  BothSides<const ops::Parameter*> tables_;
  mutable std::map<std::int64_t, SinusoidalPositions> positions_;  // By width.
  BothSides<const ops::Parameter*> learned_positions_{};
  BothSides<ops::Norm> embedding_norms_;
  ops::Linear output_;
  std::shared_ptr<const OutputShortlist> shortlist_;
  BothSides<std::int64_t> idle_layers_;
};

// "encoder" or "decoder": how the names of a side's parameters start.
std::string stack_name(Side side);

}  // namespace onmt
