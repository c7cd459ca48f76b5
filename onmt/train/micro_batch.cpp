#include "onmt/train/micro_batch.h"

#include <c10/core/GradMode.h>

#include "data/base/random.h"
#include "onmt/ops/linear.h"

namespace onmt {
namespace {

SequenceDropout dropout_of(const Sequences& sequences, Side side, std::size_t first_pair,
                           const std::optional<MicroBatchTraining>& training) {
  if (!training) return {};
  std::vector<std::uint64_t> keys(sequences.ranges.size());
  for (std::size_t pair = 0; pair < keys.size(); ++pair) {
    keys[pair] =
        derive_key(training->step_key, {first_pair + pair, static_cast<std::uint64_t>(side)});
  }
  return {sequences, keys, training->dropout};
}

}  // namespace

ops::PendingLoss run_micro_batch(const Model& model, const MicroBatch& piece, const SpecialIds& specials,
                           const std::optional<MicroBatchTraining>& training) {
  Pass pass{.recomputes = piece.kind == PassKind::recomputing};
  std::vector<TokenId> targets;
  for (std::size_t index = piece.begin; index < piece.end; ++index) {
    const EncodedPair pair = (*piece.batch)[index];
    pass.source.add(pair.source);
    pass.target.add(pair.target, specials.start);
    targets.insert(targets.end(), pair.target.begin(), pair.target.end());
    targets.push_back(specials.end);
  }
  const std::size_t row_multiple = ops::preferred_row_multiple(model.parameters().compute_type());
  pass.source.add_filler(row_multiple);
  pass.target.add_filler(row_multiple);
  targets.resize(pass.target.ids.size(), ops::kNoTarget);

  const c10::AutoGradMode gradients(training.has_value());
  pass.dropout = {.source = dropout_of(pass.source, Side::source, piece.first_pair, training),
                  .target = dropout_of(pass.target, Side::target, piece.first_pair, training)};
  return ops::output_loss(model.run(pass), model.output_layer(), targets,
                          training ? std::optional(training->objective) : std::nullopt);
}

}  // namespace onmt
