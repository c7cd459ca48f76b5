// Relative positions for the attention kernel. Included once per instruction set.
#if defined(ONMT_OPS_CPU_DISTANCES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONMT_OPS_CPU_DISTANCES_INL_H
#undef ONMT_OPS_CPU_DISTANCES_INL_H
#else
#define ONMT_OPS_CPU_DISTANCES_INL_H
#endif

#include <algorithm>

#include "onmt/ops/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onmt::ops::cpu::HWY_NAMESPACE {

// Below, r(i, j) is the table's row for query i of the block and key j. `vectors` and `sums` are
// [block, head width]; `scores` and `weights` are [keys, block]. Without a table it does nothing.
class Distances {
 public:
  HWY_INLINE explicit Distances(const Matrix& table) : exists_(table.exists()) {
    if (!exists_) return;
    table_.read(table);
    transposed_.transpose(table_);
    gradient_.reshape_to_zeros(table.rows, table.columns);
  }

  [[nodiscard]] HWY_INLINE bool exist() const { return exists_; }

  HWY_INLINE void start_block(std::size_t first_position) { first_position_ = first_position; }

  // scores[j][i] += vectors[i] . r(i, j)
  HWY_INLINE void add_products(Tile& scores, const Tile& vectors) {
    if (!exists_) return;
    multiply(by_distance_, as_factor(vectors), transposed_);
    for (std::size_t query = 0; query < scores.columns(); ++query) {
      for (std::size_t key = 0; key < scores.rows(); ++key)
        scores.row(key)[query] += by_distance_.row(query)[table_row(query, key)];
    }
  }

  // sums[i] += weights[j][i] * r(i, j), over all j
  HWY_INLINE void add_weighted(Tile& sums, const Tile& weights) {
    if (!exists_) return;
    sum_by_distance(weights);
    add_product(sums, as_factor(by_distance_), table_);
  }

  // The gradient of r(i, j) += weights[j][i] * vectors[i]
  HWY_INLINE void add_gradient(const Tile& weights, const Tile& vectors) {
    if (!exists_) return;
    sum_by_distance(weights);
    add_product(gradient_, transposed(by_distance_), vectors);
  }

  HWY_INLINE void write_gradient(Row flat) const {
    if (exists_) gradient_.write({.start = flat, .stride = table_.columns()});
  }

 private:
  [[nodiscard]] HWY_INLINE std::size_t table_row(std::size_t query, std::size_t key) const {
    const std::size_t position = first_position_ + query;
    return std::clamp(key + (table_.rows() / 2), position, position + table_.rows() - 1) - position;
  }

  HWY_INLINE void sum_by_distance(const Tile& weights) {
    by_distance_.reshape_to_zeros(weights.columns(), table_.rows());
    for (std::size_t query = 0; query < weights.columns(); ++query) {
      for (std::size_t key = 0; key < weights.rows(); ++key)
        by_distance_.row(query)[table_row(query, key)] += weights.row(key)[query];
    }
  }

  bool exists_;
  std::size_t first_position_ = 0;
  Tile table_, gradient_;  // [distances, head width]
  Tile transposed_;
  Tile by_distance_;  // [block, distances]
};

}  // namespace onmt::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
