#include "onmt/train/early_stopping.h"

#include <algorithm>

namespace onmt {

void Patience::add(const ValidationScore& score, const EarlyStoppingOptions& options) {
  const auto holds_for_all = [&](bool for_loss, bool for_accuracy) {
    return (for_loss || !options.watches_loss) && (for_accuracy || !options.watches_accuracy);
  };
  if (holds_for_all(score.xent < best_xent, best_acc < score.acc)) {
    *this = {.best_xent = score.xent, .best_acc = score.acc};
  } else if (holds_for_all(best_xent < score.xent, score.acc < best_acc)) {
    ++worse;
  } else {
    ++stalled;
  }
}

bool Patience::has_run_out(const EarlyStoppingOptions& options) const {
  return options.patience > 0 && std::max(worse, stalled) >= options.patience;
}

}  // namespace onmt
