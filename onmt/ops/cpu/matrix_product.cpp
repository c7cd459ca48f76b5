#include "onmt/ops/cpu/matrix_product.h"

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

dnnl::memory::desc describe(const at::Tensor& matrix) {
  using dnnl::memory;
  return {{matrix.size(0), matrix.size(1)},
          matrix.scalar_type() == at::kFloat ? memory::data_type::f32 : memory::data_type::bf16,
          matrix.is_contiguous() ? memory::format_tag::ab : memory::format_tag::ba};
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

Factor factor_of(const at::Tensor& matrix, bool is_transposed) {
  Matrix stored = view(is_transposed ? matrix.t() : matrix);
  // A tensor's stride along a dimension of size 1 is arbitrary.
  stored.stride = stored.columns;
  return {.stored = stored, .is_transposed = is_transposed};
}

}  // namespace

#ifdef ONMT_WITH_ONEDNN

bool library_product(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right,
                     bool adds) {
  static const dnnl::engine engine = start_engine();
  dnnl::primitive_attr attributes;
  if (adds) {
    dnnl::post_ops sum;
    sum.append_sum();
    attributes.set_post_ops(sum);
  }
  const dnnl::matmul::primitive_desc plan(engine, describe(left), describe(right), describe(result),
                                          attributes, /*allow_empty=*/true);
  if (!plan) return false;
  const auto memory = [](const at::Tensor& matrix) {
    return dnnl::memory(describe(matrix), engine, matrix.data_ptr());
  };
  dnnl::stream stream(engine);
  dnnl::matmul(plan).execute(stream, {{DNNL_ARG_SRC, memory(left)},
                                      {DNNL_ARG_WEIGHTS, memory(right)},
                                      {DNNL_ARG_DST, memory(result)}});
  stream.wait();
  return true;
}

#else

bool library_product(const at::Tensor& /*result*/, const at::Tensor& /*left*/,
                     const at::Tensor& /*right*/, bool /*adds*/) {
  return false;
}

#endif

bool goes_to_library(at::ScalarType operand_type) {
  return operand_type == at::kBFloat16 && !kernel_has_bf16() && library_has_bf16();
}

void multiply(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right,
              const Epilogue& epilogue) {
  // A single row or column is contiguous either way.
  const Factor of_left = factor_of(left, epilogue.left_sums.exists() || !left.is_contiguous());
  if (goes_to_library(left.scalar_type()) && library_product(result, left, right, epilogue.adds)) {
    if (epilogue.transform.acts()) transform_rows(view(result), view(result), epilogue.transform);
    if (epilogue.left_sums.exists()) add_column_sums(epilogue.left_sums, of_left.stored);
    return;
  }
  multiply_factors(view(result), of_left, factor_of(right, !right.is_contiguous()), epilogue);
}

}  // namespace onmt::ops::cpu
