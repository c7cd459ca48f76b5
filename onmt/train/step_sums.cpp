#include "onmt/train/step_sums.h"

#include <cmath>

#include "onmt/ops/update.h"

namespace onmt {

StepSums sum_over_ranks(Ranks& ranks, const ParameterSet& parameters, PassResult own,
                        const LossOptions& options) {
  ranks.sum(parameters.gradients());
  ops::PendingSum squares = ops::sum_of_squares(parameters.gradients());
  ops::PendingSum::fetch({&squares, &own.loss.negative_log_likelihood, &own.loss.correct});
  struct Report {
    PassTotals totals;
    double squares;
  };
  const auto reports = ranks.gather(Report{.totals = own.totals(), .squares = squares.read()});
  StepSums sums;
  for (const Report& report : reports) sums.totals += report.totals;
  sums.gradient_factor = gradient_factor(own, sums.totals, options);
  // Other processors may round it otherwise, and all must clip and skip alike.
  sums.gradient_norm = std::sqrt(reports[0].squares) * sums.gradient_factor;
  return sums;
}

}  // namespace onmt
