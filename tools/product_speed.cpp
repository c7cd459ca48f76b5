// Measures the matrix-product ceiling for scripts/bench: the speed of a linear layer's three
// products, repeated on the same matrices, in our kernel and in oneDNN.
//
// product-speed fp32|bf16|int16 ROWS IN OUT [ROWS IN OUT ...] prints one JSON object for each
// layer. product-speed peak prints the GFLOP/s of fp32 multiply-adds that touch no memory.

#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <span>
#include <string>

#include "onmt/log/units.h"
#include "onmt/ops/cpu/gemm/gemm.h"
#include "onmt/ops/cpu/gemm/onednn_gemm.h"
#include "onmt/ops/cpu/kernels/tensor_view.h"
#include "onmt/runtime/allocator.h"
#include "onmt/runtime/int16_products.h"
#include "onmt/runtime/threads.h"

namespace {

namespace cpu = onmt::ops::cpu;

cpu::GemmOperand as_stored(const at::Tensor& matrix) {
  return {.stored = cpu::view(matrix)};
}

cpu::GemmOperand transposed(const at::Tensor& matrix) {
  return {.stored = cpu::view(matrix), .is_transposed = true};
}

// The best of several short turns, since a ceiling should not count a neighbour's noise.
template <class Product>
double best_gigaflops(double operations, const Product& product) {
  double best = 0;
  for (int turn = 0; turn < 5; ++turn) {
    const onmt::Stopwatch watch;
    double done = 0;
    for (; watch.seconds() < 0.02; done += operations) {
      if (!product()) return 0;
    }
    best = std::max(best, done / watch.seconds() / 1e9);
  }
  return best;
}

double peak_gigaflops() {
  constexpr std::size_t kEach = 1 << 27;
  const std::size_t threads = onmt::available_threads();
  return best_gigaflops(static_cast<double>(2 * kEach * threads), [&] {
    onmt::parallel_for(threads, 1, [](std::size_t /*begin*/, std::size_t /*end*/) {
      cpu::multiply_in_registers(kEach);
    });
    return true;
  });
}

std::string measure(const at::Tensor& room, const cpu::GemmOperand& left,
                    const cpu::GemmOperand& right, bool adds) {
  const cpu::Matrix result = cpu::view(room);
  const auto operations =
      static_cast<double>(2 * left.stored.rows * left.stored.columns * result.columns);
  const double ours = best_gigaflops(operations, [&] {
    cpu::gemm(result, left, right, {.adds = adds});
    return true;
  });
  const double library =
      best_gigaflops(operations, [&] { return cpu::onednn_gemm(result, left, right, adds); });
  return fmt::format(R"({{"ours": {:.0f}, "onednn": {:.0f}}})", ours, library);
}

}  // namespace

int main(int count, char** words) try {
  const std::span arguments(words, static_cast<std::size_t>(count));
  if (arguments.size() == 2 && std::string(arguments[1]) == "peak") {
    fmt::print("{:.0f}\n", peak_gigaflops());
    return 0;
  }
  if (arguments.size() < 5 || arguments.size() % 3 != 2) {
    fmt::print(stderr, "usage: product-speed peak | fp32|bf16|int16 ROWS IN OUT [...]\n");
    return 2;
  }
  onmt::install_cpu_allocator();
  onmt::rounds_products_to_int16 = std::string(arguments[1]) == "int16";
  const auto type = std::string(arguments[1]) == "bf16" ? at::kBFloat16 : at::kFloat;
  for (std::size_t first = 2; first < arguments.size(); first += 3) {
    const std::int64_t rows = std::stoll(arguments[first]);
    const std::int64_t in = std::stoll(arguments[first + 1]);
    const std::int64_t out = std::stoll(arguments[first + 2]);
    const at::Tensor input = at::randn({rows, in}).to(type);
    const at::Tensor weight = at::randn({out, in}).to(type);
    const at::Tensor output = at::randn({rows, out}).to(type);
    fmt::print(
        "{{\"forward\": {}, \"input_gradient\": {}, \"weight_gradient\": {}}}\n",
        measure(at::zeros({rows, out}, type), as_stored(input), transposed(weight), /*adds=*/false),
        measure(at::zeros({rows, in}, type), as_stored(output), as_stored(weight), /*adds=*/false),
        measure(at::zeros({out, in}), transposed(output), as_stored(input), /*adds=*/true));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
