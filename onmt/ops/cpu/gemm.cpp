#include "onmt/ops/cpu/gemm.h"

#include <stdexcept>

#include "onmt/ops/cpu/parallel_gemm.h"

#ifdef ONMT_WITH_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>
#endif

namespace onmt::ops::cpu {
namespace {

#ifdef ONMT_WITH_ONEDNN

bool library_has_bf16() {
  static const bool has_it = [] {
    const auto wanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
  }();
  return has_it;
}

dnnl::memory::desc describe(const Factor& factor) {
  using dnnl::memory;
  const Matrix& matrix = factor.stored;
  const auto dimension = [](std::size_t size) { return static_cast<memory::dim>(size); };
  const memory::desc stored({dimension(matrix.rows), dimension(matrix.columns)},
                            matrix.start.is_bf16 ? memory::data_type::bf16 : memory::data_type::f32,
                            // A single row's stride is arbitrary.
                            {dimension(matrix.rows > 1 ? matrix.stride : matrix.columns), 1});
  return factor.is_transposed ? stored.permute_axes({1, 0}) : stored;
}

dnnl::engine start_engine() {
  // oneDNN keeps about 100 KiB for each shape of a product, and by default 1,024 shapes.
  constexpr std::uint64_t kBytesPerShape = 100 << 10;
  dnnl::set_primitive_cache_capacity(kLibraryKernelBytes / kBytesPerShape);
  return {dnnl::engine::kind::cpu, 0};
}

#else

bool library_has_bf16() {
  return false;
}

#endif

}  // namespace

#ifdef ONMT_WITH_ONEDNN

bool library_product(const Matrix& result, const Factor& left, const Factor& right, bool adds) {
  static const dnnl::engine engine = start_engine();
  dnnl::primitive_attr attributes;
  if (adds) {
    dnnl::post_ops sum;
    sum.append_sum();
    attributes.set_post_ops(sum);
  }
  const dnnl::matmul::primitive_desc plan(engine, describe(left), describe(right),
                                          describe({.stored = result}), attributes,
                                          /*allow_empty=*/true);
  if (!plan) return false;
  const auto memory = [](const Factor& matrix) {
    return dnnl::memory(describe(matrix), engine, matrix.stored.start.data);
  };
  dnnl::stream stream(engine);
  dnnl::matmul(plan).execute(stream, {{DNNL_ARG_SRC, memory(left)},
                                      {DNNL_ARG_WEIGHTS, memory(right)},
                                      {DNNL_ARG_DST, memory({.stored = result})}});
  stream.wait();
  return true;
}

#else

bool library_product(const Matrix& /*result*/, const Factor& /*left*/, const Factor& /*right*/,
                     bool /*adds*/) {
  return false;
}

#endif

bool goes_to_library(c10::ScalarType compute_type) {
  return compute_type == c10::kBFloat16 && !kernel_has_bf16() && library_has_bf16();
}

void multiply(const Matrix& result, const Factor& left, const Factor& right,
              const Epilogue& epilogue) {
  if (result.rows == 0 || result.columns == 0 || left.stored.rows * left.stored.columns == 0 ||
      (result.start.is_bf16 && !left.stored.start.is_bf16)) {
    throw std::logic_error("a product needs factors with elements, and a result at least as wide");
  }
  if (left.stored.start.is_bf16 && goes_to_library(c10::kBFloat16) &&
      library_product(result, left, right, epilogue.adds)) {
    if (epilogue.transform.acts()) transform_rows(result, result, epilogue.transform);
    if (epilogue.left_sums.exists()) add_column_sums(epilogue.left_sums, left.stored);
    return;
  }
  multiply_on_threads(result, left, right, epilogue);
}

}  // namespace onmt::ops::cpu
