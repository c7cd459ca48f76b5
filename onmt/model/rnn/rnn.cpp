#include "onmt/model/rnn/rnn.h"

#include <algorithm>
#include <utility>

#include "onmt/model/rnn/stacks.h"
#include "onmt/model/rnn/time_steps.h"
#include "onmt/ops/ops.h"
#include "onmt/runtime/block_pool.h"
#include "onmt/runtime/device.h"

namespace onmt {
namespace {

class Rnn final : public Model {
 public:
  Rnn(const ModelSpec& spec, const RnnSpec& rnn, BothSides<TokenId> vocabulary_sizes,
      at::ScalarType compute_type, at::Device device)
      : Model(spec, vocabulary_sizes, compute_type, device),
        encoder_(parameters(), spec, rnn),
        decoder_(parameters(), spec, rnn) {}

  [[nodiscard]] at::Tensor run(const Pass& pass) const override {
    const TimeSteps steps(pass.target, /*is_reversed=*/false, parameters().compute_type(),
                          parameters().device());
    std::vector<ops::RowRange> sentences;
    for (const std::int32_t sentence : steps.order())
      sentences.push_back(pass.source.ranges[static_cast<std::size_t>(sentence)]);
    RnnDecoderPass decoder(decoder_, encode(pass.source, pass.dropout.source), sentences);
    decoder.select_rows(steps.sorted());

    const auto from_embeddings = steps.split(
        ops::linear(steps.arrange(embed(Side::target, pass.target, pass.dropout.target)),
                    decoder_.layers[0].input));
    std::vector<at::Tensor> outputs;
    for (std::size_t step = 0; step < steps.count(); ++step) {
      const at::Tensor& from_embedding = from_embeddings[step];
      decoder.select_rows(
          [&](const at::Tensor& state) { return first_rows(state, from_embedding.size(0)); });
      outputs.push_back(
          decoder.step(from_embedding, pass.dropout.target.of_rows(steps.rows(step))));
    }
    return steps.join(outputs);
  }

  [[nodiscard]] std::unique_ptr<Decoding> start_decoding() const override {
    return std::make_unique<StepwiseDecoding>(*this);
  }

 private:
  class StepwiseDecoding final : public Decoding {
   public:
    explicit StepwiseDecoding(const Rnn& model) : model_(model) {}

    [[nodiscard]] bool takes_sentences_midway() const override { return false; }

    void add(const Sequences& source) override {
      pass_.reset();
      pass_ = std::make_unique<RnnDecoderPass>(model_.decoder_, model_.encode(source, {}),
                                               source.ranges);
      first_sentence_ = sentences_added_;
      sentences_added_ += static_cast<std::int32_t>(source.ranges.size());
      length_ = 0;
    }

    DecodedStep advance(const NextTokens& next, std::span<const AttentionView> views) override {
      std::vector<std::int32_t> sentences = next.sentences;
      for (std::int32_t& sentence : sentences) sentence -= first_sentence_;
      const at::Tensor rows =
          upload(length_ == 0 ? sentences : next.parents, model_.parameters().device());
      pass_->select_rows([&](const at::Tensor& state) { return state.index_select(0, rows); });
      const at::Tensor embedded = model_.embed(
          Side::target,
          {.ids = next.tokens, .positions = std::vector(next.tokens.size(), length_++)}, {});
      at::Tensor attention;
      const at::Tensor hidden = pass_->step(ops::linear(embedded, model_.decoder_.layers[0].input),
                                            {}, sentences, views.empty() ? nullptr : &attention);
      return {.hidden = hidden, .attention = std::vector(views.size(), attention)};
    }

   private:
    const Rnn& model_;
    std::unique_ptr<RnnDecoderPass> pass_;  // Of the sentences that were added last.
    std::int32_t first_sentence_ = 0;
    std::int32_t sentences_added_ = 0;
    std::int32_t length_ = 0;
  };

  [[nodiscard]] EncodedSource encode(const Sequences& source,
                                     const SequenceDropout& dropout) const {
    return encoder_.encode(embed(Side::source, source, dropout), source, dropout);
  }

  RnnEncoder encoder_;
  RnnDecoder decoder_;
};

// The time steps of one side of a micro-batch.
struct Walk {
  std::uint64_t pairs;
  std::uint64_t steps;
  std::uint64_t slots;  // The rows of all steps, with filler.

  // The bytes of a separate matrix for each step, each rounded up to pages.
  [[nodiscard]] std::uint64_t stepwise(std::uint64_t row_bytes) const {
    return std::min(steps * BlockPool::rounded(pairs * row_bytes),
                    (slots * row_bytes) + (steps * BlockPool::rounded(1)));
  }
  // The bytes of one matrix for all steps.
  [[nodiscard]] std::uint64_t whole(std::uint64_t row_bytes) const {
    return BlockPool::rounded(slots * row_bytes);
  }
};

Walk walk_of(std::uint64_t rows, std::uint64_t pairs, std::uint64_t longest,
             const PassMemory& pass) {
  const c10::ScalarType type = pass.compute_type;
  const std::uint64_t spare = type == c10::kFloat ? 0 : longest * (TimeSteps::kRowMultiple - 1);
  return {.pairs = pairs,
          .steps = longest,
          .slots = std::min(rows + spare, pairs * longest) + pass.footprint.row_multiple(type)};
}

// The packed copies of the weights that the decoder applies at each step. A sweep of the encoder
// has one such weight at a time.
std::uint64_t step_weight_bytes(const PassMemory& pass, const RnnSpec& rnn, std::uint64_t pairs) {
  const auto bytes_of = pass.footprint.kept_weight_bytes;
  if (bytes_of == nullptr || pairs < ops::StepLinear::kFewestForCopies) return 0;
  const std::uint64_t width = pass.width();
  const auto cells =
      static_cast<std::uint64_t>((2 * pass.model.decoder_layers) - (rnn.feeds_input ? 0 : 1));
  std::uint64_t bytes =
      cells * bytes_of(static_cast<std::uint64_t>(rnn.gates()) * width, width, pass.compute_type);
  if (rnn.attention != GlobalAttention::none)
    bytes += bytes_of(width, 2 * width, pass.compute_type);
  if (rnn.attention == GlobalAttention::mlp) bytes += bytes_of(width, width, pass.compute_type);
  return bytes;
}

}  // namespace

std::unique_ptr<Model> make_rnn(const ModelSpec& spec, const RnnSpec& rnn,
                                BothSides<TokenId> vocabulary_sizes, at::ScalarType compute_type,
                                at::Device device) {
  return std::make_unique<Rnn>(spec, rnn, vocabulary_sizes, compute_type, device);
}

// This follows what stacks.cpp and the recurrent ops keep. It is linear in length already, so an
// RNN recomputes nothing.
std::uint64_t rnn_pass_bytes(const PassMemory& pass, const RnnSpec& rnn,
                             const MicroBatchShape& shape, PassKind kind) {
  const ops::Footprint& footprint = pass.footprint;
  const std::uint64_t width = pass.width();
  const auto layers = static_cast<std::uint64_t>(pass.model.decoder_layers);
  const auto embedding =
      static_cast<std::uint64_t>(std::max(rnn.embedding_sizes.source, rnn.embedding_sizes.target));
  const std::uint64_t element = pass.element();
  const Walk source = walk_of(shape.source_rows, shape.pairs, shape.longest_source, pass);
  const Walk target = walk_of(shape.target_rows, shape.pairs, shape.longest_target, pass);

  // The bytes of one row.
  const std::uint64_t state = width * sizeof(float);
  const std::uint64_t gates = static_cast<std::uint64_t>(rnn.gates()) * width * element;
  const std::uint64_t input = std::max(embedding, width) * sizeof(float);
  const std::uint64_t narrowed = element == sizeof(float) ? 0 : width * element;
  const std::uint64_t padded =
      footprint.pads_source ? shape.pairs * shape.longest_source * state : 0;
  const bool is_mlp = rnn.attention == GlobalAttention::mlp;

  // In any kind of pass: a sweep's or the decoder's inputs and outputs, and one step's matrices.
  const auto in_flight = [&](const Walk& walk) {
    return walk.whole(gates) + (2 * walk.whole(input)) + walk.whole(state) +
           walk.stepwise(2 * state) +
           (BlockPool::rounded(shape.pairs * state) * (16 + (8 * layers)));
  };
  const std::uint64_t memory = (2 * source.whole(state)) + ((is_mlp ? 4 : 2) * padded);
  const std::uint64_t loss = (3 * target.whole(state)) + pass.logit_bytes(target.slots, kind) +
                             (footprint.loss_vectors * target.whole(sizeof(float)));
  const std::uint64_t positions =
      pass.model.absolute_positions ? 2 * (SinusoidalPositions::kKeptPositions * input) : 0;
  if (kind == PassKind::scoring)
    return positions + std::max({in_flight(source), memory + in_flight(target), loss});

  // Kept by a layer's cells: gates, states, and the input of the next step's gemm.
  const bool is_lstm = rnn.cell == RnnCell::lstm;
  const auto cells = [&](const Walk& walk, std::uint64_t directions) {
    const std::uint64_t own = state / directions;
    const std::uint64_t kept =
        footprint.keeps_gates_apart
            ? (is_lstm ? 7 : 6) * walk.stepwise(own)
            : walk.stepwise(4 * own) + walk.stepwise((is_lstm ? 2 : 1) * own);
    return directions * (kept + walk.stepwise(narrowed / directions));
  };
  const std::uint64_t directions = rnn.is_bidirectional ? 2 : 1;
  const std::uint64_t masks = footprint.stores_masks ? 1 : 0;
  const std::uint64_t cast_input = std::max(embedding, width) * element;
  const std::uint64_t encoder =
      layers * (cells(source, directions) + (directions * source.whole(cast_input)) +
                (masks * source.whole(input)));
  // The output layer's input and result, what dropout makes of that, and the query of mlp.
  const std::uint64_t attention =
      target.stepwise(2 * width * element) + ((2 + masks) * target.stepwise(state)) +
      (footprint.pads_source ? target.stepwise(shape.longest_source * sizeof(float)) : 0) +
      (footprint.pads_source && is_mlp ? target.stepwise(shape.longest_source * state) : 0);
  const std::uint64_t decoder =
      (layers * cells(target, 1)) +
      ((layers - 1) * (target.stepwise(width * element) + (masks * target.stepwise(state)))) +
      target.whole(cast_input) + (masks * target.whole(input)) + attention;
  // The backward pass frees activations as it gathers their gradients for the weights, and then
  // joins them. A back end may make each weight's gradient before it adds it.
  const std::uint64_t gathered =
      std::min(std::max(source.slots, target.slots), ops::StepLinear::kGatheredRows + shape.pairs) *
      (gates + state);
  const std::uint64_t weight =
      footprint.copies_weight_gradients
          ? std::max(pass.target_vocabulary * width, 4 * width * std::max(embedding, width)) *
                (element + sizeof(float))
          : 0;
  const std::uint64_t packed = step_weight_bytes(pass, rnn, shape.pairs);
  return positions + encoder + weight + gathered +
         std::max(in_flight(source) + packed,
                  (2 * memory) + decoder + std::max(in_flight(target) + packed, loss));
}

}  // namespace onmt
