#pragma once

#include <cstdint>

namespace onmt {

// In fp16 the loss is multiplied by this, or small gradients would round to zero. It stays just
// below the size at which they overflow.
struct LossScale {
  static constexpr double kLeast = 0x1p-8;
  static constexpr double kMost = 0x1p24;
  static constexpr std::int64_t kUpdatesPerDoubling = 2000;

  double value = 0x1p16;
  std::int64_t updates = 0;  // Since it last changed.

  // After an overflow. Returns false if it can go no lower.
  bool halve() {
    if (value <= kLeast) return false;
    *this = {.value = value / 2};
    return true;
  }

  void note_update() {
    if (++updates >= kUpdatesPerDoubling && value < kMost) *this = {.value = value * 2};
  }
};

}  // namespace onmt
