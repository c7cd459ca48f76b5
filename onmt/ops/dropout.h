#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace onmt::ops {

inline constexpr std::uint32_t kGoldenRatio32 = 0x9e3779b9;
inline constexpr std::uint32_t kHashFactor1 = 0x7feb352d;
inline constexpr std::uint32_t kHashFactor2 = 0x846ca68b;

// Chris Wellons's lowbias32 hash. cpu/simd-inl.h has its vector twin.
constexpr std::uint32_t hash32(std::uint32_t value) {
  value = (value ^ (value >> 16U)) * kHashFactor1;
  value = (value ^ (value >> 15U)) * kHashFactor2;
  return value ^ (value >> 16U);
}

// A dropout mask as a pure function of a row's key, the site and the column. It is never stored,
// and it does not depend on the row's neighbours or on which thread asks.
struct Dropout {
  double rate = 0;                                             // In [0, 1).
  std::uint32_t site = 0;                                      // Tells the uses in one model apart.
  std::shared_ptr<const std::vector<std::uint32_t>> row_keys;  // Needed if the rate is not 0.

  [[nodiscard]] bool is_active() const { return rate > 0; }
  [[nodiscard]] float kept_scale() const { return static_cast<float>(1 / (1 - rate)); }
  // An element is dropped if its hash is below this.
  [[nodiscard]] std::uint32_t threshold() const {
    return static_cast<std::uint32_t>(rate * 0x1p32);
  }

  [[nodiscard]] std::uint32_t row_seed(std::size_t row, std::uint32_t head = 0) const {
    return hash32((*row_keys)[row] ^ hash32((site * kGoldenRatio32) + head));
  }

  // 0 or kept_scale().
  [[nodiscard]] float factor(std::uint32_t seed, std::uint32_t column) const {
    return hash32(seed + (column * kGoldenRatio32)) < threshold() ? 0 : kept_scale();
  }
};

}  // namespace onmt::ops
