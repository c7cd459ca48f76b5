#include "onmt/ops/cpu/gemm/gemm.h"

#include <hwy/base.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "onmt/ops/cpu/gemm/onednn_gemm.h"
#include "onmt/runtime/int16_products.h"

namespace onmt::ops::cpu {
namespace {

// The size of each thread's rectangle of the result.
struct Grid {
  std::size_t rows;
  std::size_t columns;
};

// Returns the grid that costs a thread least. Threads side by side each read all their rows of the
// left operand, and threads above each other each pack all their columns of the right one.
Grid share_out(const Matrix& result, const GemmOperand& left, std::size_t threads) {
  Grid best{};
  std::size_t least_cost = SIZE_MAX;
  for (std::size_t across = 1; across <= threads; ++across) {
    const Grid grid{
        .rows = hwy::RoundUpTo(hwy::DivCeil(result.rows, threads / across), 2),
        .columns = hwy::RoundUpTo(hwy::DivCeil(result.columns, across), kColumnMultiple)};
    const std::size_t cost = (grid.rows * grid.columns) + (16 * grid.columns) +
                             ((left.is_transposed ? 16 : 6) * grid.rows);
    if (cost < least_cost) {
      least_cost = cost;
      best = grid;
    }
  }
  return best;
}

// In a thin product, such as LoRA's, rounding would take longer than it saves.
bool suits_int16(const Matrix& result, const GemmOperand& left) {
  constexpr std::size_t kThinnest = 24;
  return rounds_products_to_int16 &&
         std::min({left.stored.rows, left.stored.columns, result.columns}) >= kThinnest;
}

void gemm_part(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
               const Epilogue& epilogue, RowRange rows, RowRange columns) {
  auto* kernel = suits_int16(result, left) ? gemm_part_int16 : gemm_part_fp32;
  if (left.stored.start.is_bf16) kernel = gemm_part_bf16;
  kernel(result, left, right, epilogue, rows, columns);
}

void gemm_in_grid(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                  const Epilogue& epilogue, std::size_t threads) {
  const Grid grid = share_out(result, left, threads);
  const std::size_t across = hwy::DivCeil(result.columns, grid.columns);
  const std::size_t tasks = across * hwy::DivCeil(result.rows, grid.rows);
  parallel_for(tasks, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = begin; task < end; ++task) {
      const std::size_t row = task / across * grid.rows;
      const std::size_t column = task % across * grid.columns;
      gemm_part(result, left, right, epilogue,
                {.begin = row, .count = std::min(grid.rows, result.rows - row)},
                {.begin = column, .count = std::min(grid.columns, result.columns - column)});
    }
  });
}

// A small weight's gradient is a sum over many tokens. Each thread then takes the tokens that the
// other ops gave it, which are still in its cache.
bool suits_sharing_depth(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                         const Epilogue& epilogue, std::size_t threads) {
  constexpr std::size_t kMostSums = 256 << 10;
  constexpr std::size_t kDepthPerSum = 64;
  return threads > 1 && epilogue.adds && left.is_transposed && !right.is_transposed &&
         result.stride == result.columns && result.rows * result.columns <= kMostSums &&
         left.stored.rows >= kDepthPerSum * threads * threads;
}

void gemm_by_depth(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                   const Epilogue& epilogue, std::size_t threads) {
  // For each thread but the first, a row of its own result and left sums.
  thread_local std::vector<float> room;
  const std::size_t size = result.rows * result.columns;
  const std::size_t stride = size + result.rows;
  room.resize(std::max(room.size(), (threads - 1) * stride));
  const Matrix others{.start = {.data = room.data()}, .rows = threads - 1, .stride = stride};
  const Matrix results = others.part({.count = others.rows}, {.count = size});
  const Matrix sums = others.part({.count = others.rows}, {.begin = size, .count = result.rows});
  parallel_for(threads, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t part = begin; part < end; ++part) {
      Matrix to = result;
      Epilogue own{.adds = part == 0, .left_sums = epilogue.left_sums};
      if (part > 0) to.start = results.row(part - 1);
      if (part > 0 && own.left_sums.exists()) {
        own.left_sums.start = sums.row(part - 1);
        std::fill_n(static_cast<float*>(own.left_sums.start.data), result.rows, 0.0F);
      }
      const std::size_t first = left.stored.rows * part / threads;
      const RowRange depth{.begin = first,
                           .count = (left.stored.rows * (part + 1) / threads) - first};
      gemm_part(to, {.stored = left.stored.of_rows(depth), .is_transposed = true},
                {.stored = right.stored.of_rows(depth)}, own, {.count = result.rows},
                {.count = result.columns});
    }
  });
  add_column_sums({.start = result.start, .rows = 1, .columns = size}, results);
  if (epilogue.left_sums.exists()) add_column_sums(epilogue.left_sums, sums);
}

// oneDNN takes bf16 where only it uses the processor's instructions for that, such as Intel's AMX.
bool bf16_goes_to_onednn() {
  return !kernel_has_bf16() && onednn_has_bf16();
}

}  // namespace

void parallel_gemm(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                   const Epilogue& epilogue) {
  constexpr std::size_t kProductsPerThread = 128 << 10;
  const std::size_t products = left.stored.rows * left.stored.columns * result.columns;
  const std::size_t threads = std::min(available_threads(), (products / kProductsPerThread) + 1);
  if (suits_sharing_depth(result, left, right, epilogue, threads)) {
    gemm_by_depth(result, left, right, epilogue, threads);
  } else {
    gemm_in_grid(result, left, right, epilogue, threads);
  }
}

void gemm(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
          const Epilogue& epilogue) {
  if (result.rows == 0 || result.columns == 0 || left.stored.rows * left.stored.columns == 0 ||
      (result.start.is_bf16 && !left.stored.start.is_bf16)) {
    throw std::logic_error("a product needs factors with elements, and a result at least as wide");
  }
  if (left.stored.start.is_bf16 && bf16_goes_to_onednn() &&
      onednn_gemm(result, left, right, epilogue.adds)) {
    if (epilogue.transform.acts()) transform_rows(result, result, epilogue.transform);
    if (epilogue.left_sums.exists()) add_column_sums(epilogue.left_sums, left.stored);
    return;
  }
  parallel_gemm(result, left, right, epilogue);
}

std::uint64_t onednn_cache_bytes(c10::ScalarType compute_type) {
  return compute_type == c10::kBFloat16 && bf16_goes_to_onednn() ? kOneDnnCacheBytes : 0;
}

}  // namespace onmt::ops::cpu
