#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "onmt/ops/cuda/kernels/kernels.h"

// What the kernels share: access to matrices, dropout, and reductions over a warp or a block.
namespace onmt::ops::cuda {

// A block's shared memory. Kernels that need some specialise this.
template <class Kernel>
struct Shared {};

// Four neighbouring elements of a row, which one instruction can load.
struct alignas(16) Quad {
  float values[4];

  constexpr float& operator[](int index) { return values[index]; }
  constexpr float operator[](int index) const { return values[index]; }
};

struct alignas(8) NarrowQuad {
  std::uint16_t bits[4];
};

#define ONMT_EACH_OF_FOUR(index) ONMT_UNROLL for (int index = 0; index < 4; ++index)

ONMT_DEVICE int lane_index() {
  return thread_index() % kWarp;
}

ONMT_DEVICE float load(const Matrix& matrix, int row, int column) {
  const void* address = matrix.at(row, column);
  return matrix.type == Type::fp32 ? read<float>(address)
                                   : widen(read<std::uint16_t>(address), matrix.type);
}

ONMT_DEVICE void store(const Matrix& matrix, int row, int column, float value) {
  void* address = matrix.at(row, column);
  if (matrix.type == Type::fp32) {
    write(address, value);
  } else {
    write(address, narrow(value, matrix.type));
  }
}

ONMT_DEVICE bool has_aligned_quad(const Matrix& matrix, int row, int column) {
  const auto address = reinterpret_cast<std::uintptr_t>(matrix.at(row, column));
  return column + 4 <= matrix.columns && (address & (matrix.type == Type::fp32 ? 15U : 7U)) == 0;
}

// Columns past the end of the row read as 0.
ONMT_DEVICE Quad load_quad(const Matrix& matrix, int row, int column) {
  Quad quad{};
  if (!has_aligned_quad(matrix, row, column)) {
    ONMT_EACH_OF_FOUR(i) {
      if (column + i < matrix.columns) quad[i] = load(matrix, row, column + i);
    }
  } else if (matrix.type == Type::fp32) {
    quad = read<Quad>(matrix.at(row, column));
  } else {
    const auto stored = read<NarrowQuad>(matrix.at(row, column));
    ONMT_EACH_OF_FOUR(i) quad[i] = widen(stored.bits[i], matrix.type);
  }
  return quad;
}

// Columns past the end of the row are left out.
ONMT_DEVICE void store_quad(const Matrix& matrix, int row, int column, const Quad& quad) {
  if (!has_aligned_quad(matrix, row, column)) {
    ONMT_EACH_OF_FOUR(i) {
      if (column + i < matrix.columns) store(matrix, row, column + i, quad[i]);
    }
  } else if (matrix.type == Type::fp32) {
    write(matrix.at(row, column), quad);
  } else {
    NarrowQuad stored{};
    ONMT_EACH_OF_FOUR(i) stored.bits[i] = narrow(quad[i], matrix.type);
    write(matrix.at(row, column), stored);
  }
}

// Adds a quad of the matrix, if that exists.
ONMT_DEVICE Quad plus_quad(Quad quad, const Matrix& matrix, int row, int column) {
  if (!matrix.exists()) return quad;
  const Quad other = load_quad(matrix, row, column);
  ONMT_EACH_OF_FOUR(i) quad[i] += other[i];
  return quad;
}

// This thread's place in a kernel that goes by blocks_by_quads. Its row may be past the last.
struct Place {
  int row;
  int column;
};

ONMT_DEVICE Place own_quad(const Matrix& matrix, int threads) {
  const std::int64_t index = (std::int64_t{block_index()} * threads) + thread_index();
  const int quads = (matrix.columns + 3) / 4;
  // A card has no instruction for dividing in 64 bits, and would spend half of its time on that.
  const auto row = static_cast<int>(index >> 32 == 0 ? static_cast<std::uint32_t>(index) /
                                                           static_cast<std::uint32_t>(quads)
                                                     : index / quads);
  return {row, 4 * static_cast<int>(index - (std::int64_t{row} * quads))};
}

// One row of a dropout mask, equal to that of Dropout::factor.
class RowMask {
 public:
  ONMT_DEVICE RowMask(const Mask& mask, int row, int head = 0) : mask_(mask) {
    if (mask.row_keys == nullptr) return;
    seed_ = dropout_seed(read<std::uint32_t>(mask.row_keys + row), mask.site,
                         static_cast<std::uint32_t>(head));
  }

  [[nodiscard]] ONMT_DEVICE float factor(int column) const {
    if (mask_.row_keys == nullptr) return 1;
    const bool is_dropped =
        dropout_hash(seed_, static_cast<std::uint32_t>(column)) < mask_.threshold;
    return is_dropped ? 0 : mask_.kept_scale;
  }

  [[nodiscard]] ONMT_DEVICE Quad apply(Quad quad, int column) const {
    ONMT_EACH_OF_FOUR(i) quad[i] *= factor(column + i);
    return quad;
  }

 private:
  const Mask& mask_;
  std::uint32_t seed_ = 0;
};

ONMT_DEVICE float sigmoid(float value) {
  return 1 / (1 + expf(-value));
}

// Reductions. A value is any struct of 32-bit words, and a join combines two values.

struct Plus {
  constexpr float operator()(float left, float right) const { return left + right; }
};

struct Larger {
  constexpr float operator()(float left, float right) const { return left > right ? left : right; }
};

template <class Value>
ONMT_DEVICE Value of_other_lane(Value value, int lanes) {
  std::uint32_t words[sizeof(Value) / 4];
  memcpy(words, &value, sizeof(Value));
  ONMT_UNROLL for (std::uint32_t& word : words) word = shuffle_xor(word, lanes);
  memcpy(&value, words, sizeof(Value));
  return value;
}

// Joins the values of each run of `lanes` lanes, a power of two, and gives each lane the result.
template <class Value, class Join>
ONMT_DEVICE Value join_lanes(Value value, Join join, int lanes = kWarp) {
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    value = join(value, of_other_lane(value, distance));
  return value;
}

// The shared memory of join_block, for values of up to 16 bytes.
template <int kThreads>
struct WarpResults {
  Quad slots[kThreads / kWarp];
};

// Joins the values of all threads. Each gets the same bits, so they may branch on the result.
template <class Value, class Join, int kThreads>
ONMT_DEVICE Value join_block(Value value, Join join, WarpResults<kThreads>& results) {
  static_assert(sizeof(Value) <= sizeof(Quad));
  value = join_lanes(value, join);
  if (lane_index() == 0) memcpy(&results.slots[thread_index() / kWarp], &value, sizeof(Value));
  barrier();
  memcpy(&value, &results.slots[lane_index() % (kThreads / kWarp)], sizeof(Value));
  barrier();
  return of_other_lane(join_lanes(value, join, kThreads / kWarp), lane_index());
}

// A softmax's denominator, gathered in one pass: the sum of exp(score - largest).
struct Denominator {
  float largest;
  float total;

  // It starts from a finite number, so that a score of minus infinity gives no NaN.
  static constexpr Denominator empty() { return {-3e38F, 0}; }

  ONMT_DEVICE void add(const Quad& scores) {
    float next = largest;
    ONMT_EACH_OF_FOUR(i) next = fmaxf(next, scores[i]);
    total *= quick_exp(largest - next);
    ONMT_EACH_OF_FOUR(i) total += quick_exp(scores[i] - next);
    largest = next;
  }

  [[nodiscard]] ONMT_DEVICE float log_probability(float score) const {
    return (score - largest) - logf(total);
  }

  struct Join {
    ONMT_DEVICE Denominator operator()(Denominator left, Denominator right) const {
      const float next = fmaxf(left.largest, right.largest);
      return {next, (left.total * expf(left.largest - next)) +
                        (right.total * expf(right.largest - next))};
    }
  };
};

// A token and its score. Of equal scores, that of the lower token ranks first.
struct Candidate {
  float score;
  int token;

  static constexpr Candidate none() { return {kImpossible, -1}; }

  [[nodiscard]] constexpr bool beats(Candidate other) const {
    return score > other.score || (score == other.score && token < other.token);
  }

  struct Better {
    constexpr Candidate operator()(Candidate left, Candidate right) const {
      return right.beats(left) ? right : left;
    }
  };
};

// Four of a row's scores with their bias. Columns past the end are impossible.
ONMT_DEVICE Quad load_scores(const Matrix& scores, const Matrix& bias, int row, int column) {
  Quad quad = plus_quad(load_quad(scores, row, column), bias, 0, column);
  if (column + 4 <= scores.columns) return quad;
  ONMT_EACH_OF_FOUR(i) {
    if (column + i >= scores.columns) quad[i] = kImpossible;
  }
  return quad;
}

ONMT_DEVICE float load_score(const Matrix& scores, const Matrix& bias, int row, int column) {
  return load(scores, row, column) + (bias.exists() ? load(bias, 0, column) : 0);
}

ONMT_DEVICE int bucket_of(const PositionBiases& biases, int distance) {
  const int place = distance < -biases.farthest ? 0 : distance + biases.farthest;
  return read<std::int32_t>(biases.buckets +
                            (distance > biases.farthest ? 2 * biases.farthest : place));
}

ONMT_DEVICE float position_bias(const PositionBiases& biases, int distance, int head) {
  return biases.table.exists() ? load(biases.table, bucket_of(biases, distance), head) : 0;
}

}  // namespace onmt::ops::cuda
