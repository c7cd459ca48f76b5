#include "onmt/ops/cpu/matrix_product.h"

#include <ATen/ops/from_blob.h>
#include <c10/core/GradMode.h>

#include <vector>

#ifdef ONMT_WITH_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>
#endif

namespace onmt::ops::cpu {
namespace {

#ifdef ONMT_WITH_ONEDNN

// Unlike a matmul primitive, sgemm generates no code for each new shape.
void fp32_product(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right,
                  bool adds) {
  const auto form = [](const at::Tensor& matrix) { return matrix.is_contiguous() ? 'N' : 'T'; };
  const auto stride = [](const at::Tensor& matrix) {
    return matrix.size(matrix.is_contiguous() ? 1 : 0);
  };
  dnnl::error::wrap_c_api(
      dnnl_sgemm(form(left), form(right), left.size(0), right.size(1), left.size(1), 1,
                 left.data_ptr<float>(), stride(left), right.data_ptr<float>(), stride(right),
                 adds ? 1 : 0, result.data_ptr<float>(), result.size(1)),
      "oneDNN could not multiply two matrices");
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
  dnnl::set_primitive_cache_capacity(kBf16KernelBytes / kBytesPerShape);
  return {dnnl::engine::kind::cpu, 0};
}

// Returns false if oneDNN has no bf16 on this processor.
bool bf16_product(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right,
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

void fp32_product(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right,
                  bool adds) {
  const c10::NoGradGuard no_gradients;
  result.addmm_(left, right, /*beta=*/adds ? 1 : 0);
}

#endif

// Holds an fp32 copy of part of a matrix. It lives on the heap, so that a pass takes the same
// tensor memory on every processor.
class WideTile {
 public:
  static constexpr std::int64_t kSide = 512;

  at::Tensor load(const at::Tensor& part) {
    values_.resize(static_cast<std::size_t>(part.numel()));
    const bool is_transposed = part.stride(1) != 1;
    const at::Tensor source = is_transposed ? part.t() : part;
    const at::Tensor copy = at::from_blob(values_.data(), source.sizes(), at::kFloat).copy_(source);
    return is_transposed ? copy.t() : copy;
  }

 private:
  std::vector<float> values_;
};

void emulated_bf16_product(const at::Tensor& result, const at::Tensor& left,
                           const at::Tensor& right, bool adds) {
  const c10::NoGradGuard no_gradients;
  constexpr std::int64_t kSide = WideTile::kSide;
  const auto part = [](const at::Tensor& matrix, std::int64_t row, std::int64_t column) {
    return matrix.slice(0, row, row + kSide).slice(1, column, column + kSide);
  };
  WideTile left_tile;
  WideTile right_tile;
  WideTile result_tile;
  if (!adds) result.zero_();
  for (std::int64_t row = 0; row < result.size(0); row += kSide) {
    for (std::int64_t column = 0; column < result.size(1); column += kSide) {
      const at::Tensor sums = result_tile.load(part(result, row, column));
      for (std::int64_t inner = 0; inner < left.size(1); inner += kSide) {
        fp32_product(sums, left_tile.load(part(left, row, inner)),
                     right_tile.load(part(right, inner, column)), /*adds=*/true);
      }
      part(result, row, column).copy_(sums);
    }
  }
}

void product(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right, bool adds) {
  if (left.scalar_type() == at::kFloat) {
    fp32_product(result, left, right, adds);
    return;
  }
#ifdef ONMT_WITH_ONEDNN
  if (bf16_product(result, left, right, adds)) return;
#endif
  emulated_bf16_product(result, left, right, adds);
}

}  // namespace

void multiply(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right) {
  product(result, left, right, /*adds=*/false);
}

void multiply_and_add(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right) {
  product(result, left, right, /*adds=*/true);
}

}  // namespace onmt::ops::cpu
