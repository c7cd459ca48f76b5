#include "onmt/ops/cpu/gemm/gemm.h"

#include <hwy/base.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include "onmt/ops/cpu/gemm/onednn_gemm.h"
#include "onmt/runtime/int16_products.h"

namespace onmt::ops::cpu {
namespace {

// A result cut into rectangles, one for each thread.
struct Grid {
  std::size_t rows;  // Of a rectangle.
  std::size_t columns;

  [[nodiscard]] std::size_t tasks(const Matrix& result) const {
    return hwy::DivCeil(result.rows, rows) * hwy::DivCeil(result.columns, columns);
  }
  // The rows and the columns of one rectangle.
  [[nodiscard]] std::pair<RowRange, RowRange> task(const Matrix& result, std::size_t index) const {
    const std::size_t across = hwy::DivCeil(result.columns, columns);
    const std::size_t row = index / across * rows;
    const std::size_t column = index % across * columns;
    return {{.begin = row, .count = std::min(rows, result.rows - row)},
            {.begin = column, .count = std::min(columns, result.columns - column)}};
  }
};

// Returns the grid that costs a thread least. Threads side by side each read all their rows of the
// left operand, and threads above each other each pack all their columns of the right one.
Grid share_out(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
               std::size_t threads) {
  // Threads above each other would write the same kept panels.
  const bool fills_panels = right.kept != nullptr && !right.kept->are_filled;
  Grid best{};
  std::size_t least_cost = SIZE_MAX;
  for (std::size_t across = fills_panels ? threads : 1; across <= threads; ++across) {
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

// In a thin product, such as LoRA's, rounding would take longer than it saves. Kept panels are
// rounded once, and serve any number of rows.
bool suits_int16(const Matrix& result, const GemmOperand& left, const GemmOperand& right) {
  constexpr std::size_t kThinnest = 24;
  return rounds_products_to_int16 && std::min(left.stored.columns, result.columns) >= kThinnest &&
         (right.kept != nullptr || left.stored.rows >= kThinnest);
}

void gemm_part(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
               const Epilogue& epilogue, RowRange rows, RowRange columns) {
  auto* kernel = suits_int16(result, left, right) ? gemm_part_int16 : gemm_part_fp32;
  if (left.stored.start.is_bf16) kernel = gemm_part_bf16;
  kernel(result, left, right, epilogue, rows, columns);
}

void gemm_in_grid(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                  const Epilogue& epilogue, const Grid& grid) {
  parallel_for(grid.tasks(result), 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = begin; task < end; ++task) {
      const auto [rows, columns] = grid.task(result, task);
      gemm_part(result, left, right, epilogue, rows, columns);
    }
  });
}

// A small weight's gradient is a sum over many tokens. Cut into rectangles alone, it would have
// each thread pack all tokens for a few sums. So the tokens are cut too, into this many parts. Each
// part needs room for the whole result, and their limit keeps that from growing with the threads.
std::size_t parts_of_depth(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                           const Epilogue& epilogue, std::size_t threads) {
  constexpr std::size_t kMostSums = 256 << 10;
  constexpr std::size_t kDepthPerSum = 64;
  constexpr std::size_t kMostParts = 8;
  if (!epilogue.adds || !left.is_transposed || right.is_transposed ||
      result.stride != result.columns || result.rows * result.columns > kMostSums)
    return 1;
  for (std::size_t parts = std::min(threads, kMostParts); parts > 1; --parts) {
    const bool leaves_few_idle = 8 * (threads % parts) <= threads;
    if (leaves_few_idle && left.stored.rows >= kDepthPerSum * parts * parts) return parts;
  }
  return 1;
}

void gemm_by_depth(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                   const Epilogue& epilogue, std::size_t parts, const Grid& grid) {
  // For each part but the first, a row of its own result and left sums.
  thread_local std::vector<float> room;
  const std::size_t size = result.rows * result.columns;
  const std::size_t stride = size + result.rows;
  room.resize(std::max(room.size(), (parts - 1) * stride));
  const Matrix others{.start = {.data = room.data()}, .rows = parts - 1, .stride = stride};
  const Matrix results = others.part({.count = others.rows}, {.count = size});
  const Matrix sums = others.part({.count = others.rows}, {.begin = size, .count = result.rows});
  const std::size_t per_part = grid.tasks(result);
  parallel_for(parts * per_part, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = begin; task < end; ++task) {
      const std::size_t part = task / per_part;
      const auto [rows, columns] = grid.task(result, task % per_part);
      Matrix to = result;
      Epilogue own{.adds = part == 0, .left_sums = epilogue.left_sums};
      if (part > 0) to.start = results.row(part - 1);
      if (part > 0 && own.left_sums.exists() && columns.begin == 0) {
        own.left_sums.start = sums.row(part - 1);
        std::fill_n(static_cast<float*>(own.left_sums.start.data) + rows.begin, rows.count, 0.0F);
      }
      const std::size_t first = left.stored.rows * part / parts;
      const RowRange depth{.begin = first,
                           .count = (left.stored.rows * (part + 1) / parts) - first};
      gemm_part(to, {.stored = left.stored.of_rows(depth), .is_transposed = true},
                {.stored = right.stored.of_rows(depth)}, own, rows, columns);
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
  const std::size_t parts = parts_of_depth(result, left, right, epilogue, threads);
  const Grid grid = share_out(result, left, right, threads / parts);
  if (parts > 1) {
    gemm_by_depth(result, left, right, epilogue, parts, grid);
  } else {
    gemm_in_grid(result, left, right, epilogue, grid);
  }
  if (right.kept != nullptr) right.kept->are_filled = true;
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

// Packing rounds the depth up to whole vectors or whole blocks, which have at most 16 and 256
// words. Operands in int16 take less than that in fp32, scales included.
std::size_t kept_panel_bytes(std::size_t depth, std::size_t columns, c10::ScalarType type) {
  const std::size_t words = type == c10::kBFloat16 ? hwy::DivCeil(depth, 2) : depth;
  return hwy::RoundUpTo(words, words <= 256 ? 16 : 256) * hwy::RoundUpTo(columns, kColumnMultiple) *
         sizeof(float);
}

std::uint64_t onednn_cache_bytes(c10::ScalarType compute_type) {
  return compute_type == c10::kBFloat16 && bf16_goes_to_onednn() ? kOneDnnCacheBytes : 0;
}

}  // namespace onmt::ops::cpu
