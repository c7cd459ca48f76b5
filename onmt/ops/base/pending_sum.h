#pragma once

#include <ATen/core/Tensor.h>

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <utility>

// Sums that stay on the device until they are read, so that a training step waits for it only once.
namespace onmt::ops {

// A sum whose terms may still be under way on a GPU. Adding to it never waits for the device.
// It is a value, for one thread at a time.
class PendingSum {
 public:
  PendingSum() = default;
  explicit PendingSum(double known) : known_(known) {}
  // `unread` is a double with no dimensions.
  explicit PendingSum(at::Tensor unread) : unread_(std::move(unread)) {}

  PendingSum& operator+=(const PendingSum& other);

  // Fetches them all in one transfer, after which reading them does not wait.
  static void fetch(std::initializer_list<PendingSum*> sums);
  [[nodiscard]] double read() const;

 private:
  double known_ = 0;
  at::Tensor unread_;
};

struct LossTotals {
  double negative_log_likelihood = 0;  // In nats, without label smoothing.
  std::int64_t correct = 0;            // Targets whose logit is the row's largest.
  std::int64_t tokens = 0;

  LossTotals& operator+=(const LossTotals& other) {
    negative_log_likelihood += other.negative_log_likelihood;
    correct += other.correct;
    tokens += other.tokens;
    return *this;
  }
};

// LossTotals that a device may still be working on.
struct PendingLoss {
  PendingSum negative_log_likelihood;
  PendingSum correct;
  std::int64_t tokens = 0;

  PendingLoss& operator+=(const PendingLoss& other) {
    negative_log_likelihood += other.negative_log_likelihood;
    correct += other.correct;
    tokens += other.tokens;
    return *this;
  }
  [[nodiscard]] LossTotals read() const {
    return {.negative_log_likelihood = negative_log_likelihood.read(),
            .correct = std::llround(correct.read()),
            .tokens = tokens};
  }
};

}  // namespace onmt::ops
