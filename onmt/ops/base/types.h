#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

// The ops' arguments that hold no tensor. The SIMD and CUDA kernels include this file, so it must
// stay free of LibTorch's headers.
namespace onmt::ops {

inline constexpr std::uint32_t kGoldenRatio32 = 0x9e3779b9;
inline constexpr std::uint32_t kHashFactor1 = 0x7feb352d;
inline constexpr std::uint32_t kHashFactor2 = 0x846ca68b;

// Chris Wellons's lowbias32 hash. cpu/kernels/simd-inl.h has the same function for vectors.
constexpr std::uint32_t hash32(std::uint32_t value) {
  value = (value ^ (value >> 16U)) * kHashFactor1;
  value = (value ^ (value >> 15U)) * kHashFactor2;
  return value ^ (value >> 16U);
}

// Dropout hashes a seed for each row and head, and from that a number for each column.
constexpr std::uint32_t dropout_seed(std::uint32_t row_key, std::uint32_t site,
                                     std::uint32_t head) {
  return hash32(row_key ^ hash32((site * kGoldenRatio32) + head));
}
constexpr std::uint32_t dropout_hash(std::uint32_t seed, std::uint32_t column) {
  return hash32(seed + (column * kGoldenRatio32));
}

// Indices that have been copied to a GPU; see uploads.h.
struct DeviceCopy;

// A random key for each row of a matrix.
struct RowKeys {
  std::vector<std::uint32_t> values;
  mutable std::shared_ptr<const DeviceCopy> on_device;  // The CUDA back end makes it when needed.
};

// A dropout mask as a pure function of a row's key, the site and the column. It is never stored,
// and it does not depend on the row's neighbours or on which thread asks.
struct Dropout {
  double rate = 0;                          // In [0, 1).
  std::uint32_t site = 0;                   // Tells the uses in one model apart.
  std::shared_ptr<const RowKeys> row_keys;  // Needed if the rate is not 0.

  [[nodiscard]] bool is_active() const { return rate > 0; }
  [[nodiscard]] float kept_scale() const { return static_cast<float>(1 / (1 - rate)); }
  // An element is dropped if its hash is below this.
  [[nodiscard]] std::uint32_t threshold() const {
    return static_cast<std::uint32_t>(rate * 0x1p32);
  }

  [[nodiscard]] std::uint32_t row_seed(std::size_t row, std::uint32_t head = 0) const {
    return dropout_seed(row_keys->values[row], site, head);
  }

  // What an element of the row with that seed is multiplied by: 0 or kept_scale().
  [[nodiscard]] float factor(std::uint32_t seed, std::uint32_t column) const {
    return dropout_hash(seed, column) < threshold() ? 0 : kept_scale();
  }
};

// The activations other than ReLU: x times the normal distribution at x, x times its sigmoid, and
// GELU's approximation by tanh, which is x times the sigmoid of a cubic.
enum class Smooth : std::uint8_t { gelu, swish, gelu_tanh };
inline constexpr float kGeluLinear = 1.5957691216F;  // The root of 8 / pi.
inline constexpr float kGeluCubic = 0.044715F * kGeluLinear;

struct RowRange {
  std::size_t begin = 0;
  std::size_t count = 0;

  [[nodiscard]] std::size_t end() const { return begin + count; }
};

// Queries that attend to the same keys: a sentence, or in decoding a sentence's hypotheses.
struct AttentionGroup {
  RowRange queries;
  RowRange keys;  // Not empty.
};

// T5's relative positions: which row of a table of biases serves each distance from query to key.
struct DistanceBuckets {
  std::vector<std::int32_t> values;  // For the distances -k to k, which stand for farther ones too.
  mutable std::shared_ptr<const DeviceCopy> on_device;  // A back end makes it when needed.

  [[nodiscard]] std::size_t of(std::ptrdiff_t distance) const {
    const std::ptrdiff_t farthest = std::ssize(values) / 2;
    return static_cast<std::size_t>(
        values[static_cast<std::size_t>(std::clamp(distance, -farthest, farthest) + farthest)]);
  }
};

namespace reference {
struct PaddedLayout;
}

// Rows are tokens, one sequence after another with no padding between them, so this takes the place
// of a mask. The groups' queries follow each other from row 0; later rows are filler, and their
// output is 0. When gradients are needed, the same holds for the keys.
struct AttentionLayout {
  std::vector<AttentionGroup> groups;
  std::size_t heads = 1;
  bool is_causal = false;  // Query i of a group sees its keys 0 to i; it has as many of each.
  bool is_scaled = true;   // Scores are divided by the root of a head's width.
  const DistanceBuckets* buckets = nullptr;  // They outlive the op's backward pass; see ops.h.
  // So many neighbouring heads of the queries share one head of keys and values.
  std::size_t heads_per_key = 1;
  // If not 0, a causal query sees only so many keys, its own included.
  std::size_t window = 0;
  // The reference form and the CUDA back end keep their indices here for the next layer. So a
  // layout serves one shape of input, on one device and one thread.
  mutable std::shared_ptr<const reference::PaddedLayout> padded;
  mutable std::shared_ptr<const DeviceCopy> on_device;

  [[nodiscard]] std::size_t key_heads() const { return heads / heads_per_key; }
  // The queries' columns in a matrix of queries, keys and values side by side.
  [[nodiscard]] std::int64_t query_columns(std::int64_t all) const {
    const auto shared = static_cast<std::int64_t>(heads_per_key);
    return all / (shared + 2) * shared;
  }
  // Whether the window hides a key from any query.
  [[nodiscard]] bool slides() const {
    return window > 0 && std::ranges::any_of(groups, [&](const AttentionGroup& group) {
             return group.keys.count > window;
           });
  }
  [[nodiscard]] float scale(std::size_t head_width) const {
    return is_scaled ? 1 / std::sqrt(static_cast<float>(head_width)) : 1;
  }
};

// For decoding: the groups' keys are places in `key_rows`, which names rows of a cache.
struct CachedLayout : AttentionLayout {
  std::vector<std::int32_t> key_rows;
};

inline constexpr float kImpossible = -std::numeric_limits<float>::infinity();

// Which tokens may follow one hypothesis.
struct TokenRule {
  std::vector<std::int32_t> banned;
  std::int32_t forced = -1;  // If not negative, only this token may, even if it is banned.
};

struct ScoredToken {
  std::int32_t token = 0;
  float log_probability = kImpossible;  // It stays so in a place that no token fills.
};

// A distribution is tempered, and then cut to the top p and to the top k with their ties.
struct Sampling {
  std::size_t top_k = 0;  // 0 is all.
  double top_p = 1;
  double temperature = 1;  // Above 0.
};

// The target of a row that does not count in the loss.
inline constexpr std::int32_t kNoTarget = -1;

// The function that is differentiated: scale * the sum over rows of the smoothed cross-entropy.
struct Objective {
  double label_smoothing = 0;  // Spread over the whole vocabulary.
  double scale = 1;
};

// R-Drop's function. A token has two rows, from passes with different dropout, whose distributions
// are p and q. Its term is the mean of the two smoothed cross-entropies, plus
// consistency * (KL(p, q) + KL(q, p)) / 4.
struct TwinObjective : Objective {
  double consistency = 0;
};

// Newton-Schulz iteration with Muon's coefficients: each step turns X into (a + b A + c A A) X,
// where A = X X^T. It drives the singular values towards 1 quickly, and leaves them within 0.3 of
// it.
struct NewtonSchulz {
  static constexpr int kSteps = 5;
  static constexpr double kA = 3.4445;
  static constexpr double kB = -4.775;
  static constexpr double kC = 2.0315;
};

struct AdamStep {
  double rate = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::int64_t number = 1;    // Counts the updates, from 1.
  double gradient_scale = 1;  // For clipping, and to undo loss scaling.
  double weight_decay = 0;
  bool decouples_decay = false;  // As in AdamW; else the decay goes through the moments.
};

// An AdamStep as a kernel applies it to each element.
struct AdamFactors {
  float gradient_scale;
  float mean_rate;        // 1 - beta1.
  float square_rate;      // 1 - beta2.
  float step_size;        // With the mean's bias correction.
  float root_correction;  // The mean square's bias correction, applied to its root.
  float epsilon;
  float penalty;  // L2 weight decay: penalty * value is added to the gradient.
  float kept;     // The share of the value that decoupled weight decay leaves.
};

inline AdamFactors adam_factors(const AdamStep& step) {
  const auto number = static_cast<double>(step.number);
  return {
      .gradient_scale = static_cast<float>(step.gradient_scale),
      .mean_rate = static_cast<float>(1 - step.beta1),
      .square_rate = static_cast<float>(1 - step.beta2),
      .step_size = static_cast<float>(step.rate / (1 - std::pow(step.beta1, number))),
      .root_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(step.beta2, number))),
      .epsilon = static_cast<float>(step.epsilon),
      .penalty = static_cast<float>(step.decouples_decay ? 0 : step.weight_decay),
      .kept = static_cast<float>(step.decouples_decay ? 1 - (step.rate * step.weight_decay) : 1)};
}

}  // namespace onmt::ops
