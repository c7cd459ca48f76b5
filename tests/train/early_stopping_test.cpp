#include <catch2/catch_test_macros.hpp>
#include <vector>

#include "onmt/train/validation/validator.h"

namespace onmt::test {
namespace {

// The number of the validation that ends the run, or 0.
int stopping_point(const EarlyStoppingOptions& options,
                   const std::vector<ValidationScore>& scores) {
  Patience patience;
  int number = 0;
  for (const ValidationScore& score : scores) {
    ++number;
    patience.add(score, options);
    if (patience.has_run_out(options)) return number;
  }
  return 0;
}

ValidationScore score(double xent, double acc) {
  return {.xent = xent, .acc = acc};
}

TEST_CASE("patience runs out on flat or worse scores, and returns with a better one") {
  CHECK(stopping_point({.patience = 2}, {score(3, 10), score(3, 10), score(3, 10)}) == 3);
  CHECK(stopping_point({.patience = 2},
                       {score(3, 10), score(4, 9), score(2, 11), score(4, 9), score(4, 9)}) == 5);
  CHECK(stopping_point({.patience = 2}, {score(3, 10), score(4, 9), score(4, 11)}) == 0);
  CHECK(stopping_point({.patience = 0}, {score(3, 10), score(4, 9), score(5, 8)}) == 0);
}

TEST_CASE("a lower loss is better, and a higher accuracy") {
  const std::vector rising{score(1, 10), score(2, 20), score(3, 30)};
  CHECK(stopping_point({.patience = 1, .criteria = {Metric::perplexity}}, rising) == 2);
  CHECK(stopping_point({.patience = 1, .criteria = {Metric::accuracy}}, rising) == 0);
  CHECK(stopping_point(
            {.patience = 1, .criteria = {Metric::bleu}},
            {{.xent = 1}, {.xent = 2, .bleu = 5}, {.xent = 3, .bleu = 6}, {.bleu = 4}}) == 4);
}

}  // namespace
}  // namespace onmt::test
