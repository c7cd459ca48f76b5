#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace onmt::ops {

inline constexpr float kImpossible = -std::numeric_limits<float>::infinity();

// What may follow one hypothesis.
struct TokenRule {
  std::vector<std::int32_t> banned;
  std::int32_t forced = -1;  // If not negative, this token alone, banned or not.
};

struct ScoredToken {
  std::int32_t token = 0;
  float log_probability = kImpossible;  // That of a place that no token fills.
};

}  // namespace onmt::ops
