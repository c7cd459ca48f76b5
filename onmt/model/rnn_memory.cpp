#include <algorithm>

#include "onmt/device/block_pool.h"
#include "onmt/model/pass_memory.h"
#include "onmt/model/positions.h"
#include "onmt/model/time_steps.h"
#include "onmt/ops/linear.h"
#include "onmt/ops/step_linear.h"

namespace onmt {
namespace {

// One side of a piece.
struct Walk {
  std::uint64_t pairs;
  std::uint64_t steps;
  std::uint64_t slots;  // The rows of all steps, with filler.

  // Of `count` matrices a step, whose rows together take `row_bytes`. Each is rounded to pages.
  [[nodiscard]] std::uint64_t stepwise(std::uint64_t row_bytes, std::uint64_t count) const {
    return (slots * row_bytes) + (steps * count * BlockPool::rounded(1));
  }
  [[nodiscard]] std::uint64_t whole(std::uint64_t row_bytes) const {
    return BlockPool::rounded(slots * row_bytes);
  }
};

Walk walk_of(std::uint64_t rows, std::uint64_t pairs, std::uint64_t longest, c10::ScalarType type) {
  const std::uint64_t spare = type == c10::kFloat ? 0 : longest * (TimeSteps::kRowMultiple - 1);
  return {.pairs = pairs,
          .steps = longest,
          .slots = std::min(rows + spare, pairs * longest) + ops::preferred_row_multiple(type)};
}

}  // namespace

// An RNN's pass is linear in length already, so it has nothing to recompute.
std::uint64_t PassMemory::rnn_bytes(const RnnOptions& rnn, PieceShape shape, PassKind kind) const {
  const auto width = static_cast<std::uint64_t>(model.hidden_size);
  const auto layers = static_cast<std::uint64_t>(model.decoder_layers);
  const auto embedding =
      static_cast<std::uint64_t>(std::max(rnn.embedding_sizes.source, rnn.embedding_sizes.target));
  const std::uint64_t element = c10::elementSize(operand_type);
  const Walk source = walk_of(shape.source_rows, shape.pairs, shape.longest_source, operand_type);
  const Walk target = walk_of(shape.target_rows, shape.pairs, shape.longest_target, operand_type);

  // The bytes of one row.
  const std::uint64_t state = width * sizeof(float);
  const std::uint64_t gates = static_cast<std::uint64_t>(rnn.gates()) * width * element;
  const std::uint64_t input = std::max(embedding, width) * sizeof(float);
  const std::uint64_t narrowed = element == sizeof(float) ? 0 : width * element;
  const std::uint64_t padded = is_plain ? shape.pairs * shape.longest_source * state : 0;
  const bool is_mlp = rnn.attention == GlobalAttention::mlp;

  // Whatever the kind: a sweep's or the decoder's inputs and outputs, and one step's matrices.
  const auto in_flight = [&](const Walk& walk) {
    return walk.whole(gates) + (2 * walk.whole(input)) + walk.whole(state) +
           walk.stepwise(2 * state, 1) +
           (BlockPool::rounded(shape.pairs * state) * (16 + (8 * layers)));
  };
  const std::uint64_t memory = (2 * source.whole(state)) + ((is_mlp ? 4 : 2) * padded);
  const std::uint64_t loss = (3 * target.whole(state)) + logit_bytes(target.slots, kind) +
                             (is_plain ? 24 * target.whole(sizeof(float)) : 0);
  const std::uint64_t positions =
      model.sinusoidal_positions ? 2 * (SinusoidalPositions::kKeptPositions * input) : 0;
  if (kind == PassKind::scoring)
    return positions + std::max({in_flight(source), memory + in_flight(target), loss});

  // Kept by a cell: its gates and states, and the operands of its two linear layers.
  const std::uint64_t cell = ((is_plain ? 9 : 6) * state) + narrowed;
  const std::uint64_t cell_matrices = is_plain ? 10 : 3;
  const std::uint64_t directions = rnn.is_bidirectional ? 2 : 1;
  const std::uint64_t masks = is_plain ? 1 : 0;
  const std::uint64_t encoder = layers * (source.stepwise(cell, directions * cell_matrices) +
                                          ((directions + masks) * source.whole(input)));
  const std::uint64_t attention =
      target.stepwise((5 + masks) * state, 6) +
      (is_plain ? target.stepwise(shape.longest_source * (sizeof(float) + (is_mlp ? state : 0)), 2)
                : 0);
  const std::uint64_t decoder =
      (layers * target.stepwise(cell + (masks * state), cell_matrices + 1)) +
      ((1 + masks) * target.whole(input)) + attention;
  // The backward pass frees activations as it gathers their gradients for the weights, and then
  // joins them. The plain form makes each weight's gradient before it adds it.
  const std::uint64_t gathered =
      std::min(std::max(source.slots, target.slots), ops::StepLinear::kGatheredRows + shape.pairs) *
      (gates + state);
  const std::uint64_t weight =
      is_plain ? std::max(target_vocabulary * width, 4 * width * std::max(embedding, width)) *
                     (element + sizeof(float))
               : 0;
  return positions + encoder + weight + gathered +
         std::max(in_flight(source), (2 * memory) + decoder + std::max(in_flight(target), loss));
}

}  // namespace onmt
