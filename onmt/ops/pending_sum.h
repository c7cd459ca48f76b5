#pragma once

#include <ATen/core/Tensor.h>

#include <initializer_list>
#include <utility>

namespace onmt::ops {

// A sum whose terms may still be under way on a GPU. Adding to it never waits for the device.
class PendingSum {
 public:
  PendingSum() = default;
  explicit PendingSum(double known) : known_(known) {}
  // A double with no dimensions.
  explicit PendingSum(at::Tensor unread) : unread_(std::move(unread)) {}

  PendingSum& operator+=(const PendingSum& other);

  // Fetches them all in one transfer, after which reading them does not wait.
  static void fetch(std::initializer_list<PendingSum*> sums);
  [[nodiscard]] double read() const;

 private:
  double known_ = 0;
  at::Tensor unread_;
};

}  // namespace onmt::ops
