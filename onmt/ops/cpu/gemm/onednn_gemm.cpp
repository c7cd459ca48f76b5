#include "onmt/ops/cpu/gemm/onednn_gemm.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#ifdef ONMT_WITH_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>
#endif

namespace onmt::ops::cpu {

std::int64_t OneDnnWeight::filled_rows(std::int64_t rows) {
  if (rows <= 8) return rows;
  const std::int64_t multiple = rows <= 64 ? 8 : 32;
  return (rows + multiple - 1) / multiple * multiple;
}

#ifdef ONMT_WITH_ONEDNN
namespace {

using dnnl::memory;
using Type = memory::data_type;

constexpr std::int64_t kMostRows = 256;
constexpr std::int64_t kUsualRows = 64;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

memory::desc describe(const GemmOperand& operand) {
  const Matrix& matrix = operand.stored;
  const auto dimension = [](std::size_t size) { return static_cast<memory::dim>(size); };
  const memory::desc stored({dimension(matrix.rows), dimension(matrix.columns)},
                            matrix.start.is_bf16 ? memory::data_type::bf16 : memory::data_type::f32,
                            // A single row's stride is arbitrary.
                            {dimension(matrix.rows > 1 ? matrix.stride : matrix.columns), 1});
  return operand.is_transposed ? stored.permute_axes({1, 0}) : stored;
}

// Only training bounds the cache, so it has an engine of its own.
dnnl::engine start_training_engine() {
  // oneDNN keeps about 100 KiB for each shape of a product, and by default 1,024 shapes.
  constexpr std::uint64_t kBytesPerShape = 100 << 10;
  dnnl::set_primitive_cache_capacity(kOneDnnCacheBytes / kBytesPerShape);
  return {dnnl::engine::kind::cpu, 0};
}

Type type_of(const at::Tensor& weight) {
  if (weight.scalar_type() == at::kChar) return Type::s8;
  if (weight.scalar_type() == at::kFloat) return Type::f32;
  return weight.scalar_type() == at::kHalf ? Type::f16 : Type::bf16;
}

// Returns an empty plan if there is no such product.
dnnl::matmul::primitive_desc plan_product(const memory::desc& weight, std::int64_t rows) {
  const bool is_int8 = weight.get_data_type() == Type::s8;
  const memory::dims shape = weight.get_dims();
  dnnl::primitive_attr attributes;
  // Otherwise each of a model's many products would keep a scratchpad of its own.
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return {engine(),
          {{rows, shape[0]}, is_int8 ? Type::u8 : weight.get_data_type(), memory::format_tag::ab},
          weight,
          {{rows, shape[1]}, is_int8 ? Type::s32 : Type::f32, memory::format_tag::ab},
          attributes,
          /*allow_empty=*/true};
}

at::Tensor room_for(const memory::desc& layout) {
  return at::empty({static_cast<std::int64_t>(layout.get_size())}, at::kByte);
}

class ReorderedWeight final : public OneDnnWeight {
 public:
  ReorderedWeight(at::Tensor bytes, const memory::desc& layout)
      : bytes_(std::move(bytes)), weight_(layout, engine(), bytes_.data_ptr()) {}

  [[nodiscard]] at::Tensor bytes() const override { return bytes_; }
  [[nodiscard]] at::Tensor layout() const override {
    return at::tensor(at::ArrayRef(weight_.get_desc().get_blob()));
  }

  void fill(const at::Tensor& weight) {
    memory stored({weight_.get_desc().get_dims(), type_of(weight), memory::format_tag::ba},
                  engine(), weight.data_ptr());
    dnnl::stream stream(engine());
    dnnl::reorder(stored, weight_).execute(stream, stored, weight_);
    stream.wait();
  }

  void multiply(const at::Tensor& output, const at::Tensor& input) override {
    dnnl::stream stream(engine());
    for (std::int64_t row = 0; row < input.size(0); row += kMostRows) {
      const auto& [plan, code] = for_rows(std::min(kMostRows, input.size(0) - row));
      const at::Tensor scratch = room_for(plan.scratchpad_desc());
      code.execute(
          stream,
          {{DNNL_ARG_SRC, memory(plan.src_desc(), engine(), input[row].data_ptr())},
           {DNNL_ARG_WEIGHTS, weight_},
           {DNNL_ARG_DST, memory(plan.dst_desc(), engine(), output[row].data_ptr())},
           {DNNL_ARG_SCRATCHPAD, memory(plan.scratchpad_desc(), engine(), scratch.data_ptr())}});
      stream.wait();
    }
  }

 private:
  struct Kernel {
    dnnl::matmul::primitive_desc plan;
    dnnl::matmul code;
  };

  const Kernel& for_rows(std::int64_t rows) {
    const std::scoped_lock lock(mutex_);
    const std::pair key(rows, at::in_parallel_region());
    if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;
    const auto plan = plan_product(weight_.get_desc(), rows);
    return kernels_[key] = {.plan = plan, .code = dnnl::matmul(plan)};
  }

  at::Tensor bytes_;
  memory weight_;
  std::mutex mutex_;
  // By rows, and by whether the caller is one of several threads, which oneDNN plans for.
  std::map<std::pair<std::int64_t, bool>, Kernel> kernels_;
};

}  // namespace

bool onednn_has_bf16() {
  static const bool has_it = [] {
    const auto wanted = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
  }();
  return has_it;
}

std::string describe_onednn() {
  const dnnl::version_t& version = *dnnl::version();
  return c10::str(version.major, '.', version.minor, '.', version.patch, ' ',
                  static_cast<unsigned>(dnnl::get_effective_cpu_isa()));
}

bool onednn_gemm(const Matrix& result, const GemmOperand& left, const GemmOperand& right,
                 bool adds) {
  // AMX multiplies pairs. At an odd depth oneDNN fills a row's last pair from the gap after the
  // row, and multiplies that by zero, which gives NaN if the gap holds no finite number.
  const Matrix& rows = left.stored;
  if (!left.is_transposed && rows.columns % 2 == 1 && rows.stride != rows.columns) return false;
  static const dnnl::engine training = start_training_engine();
  dnnl::primitive_attr attributes;
  if (adds) {
    dnnl::post_ops sum;
    sum.append_sum();
    attributes.set_post_ops(sum);
  }
  const dnnl::matmul::primitive_desc plan(training, describe(left), describe(right),
                                          describe({.stored = result}), attributes,
                                          /*allow_empty=*/true);
  if (!plan) return false;
  const auto wrap = [](const GemmOperand& matrix) {
    return dnnl::memory(describe(matrix), training, matrix.stored.start.data);
  };
  dnnl::stream stream(training);
  dnnl::matmul(plan).execute(stream, {{DNNL_ARG_SRC, wrap(left)},
                                      {DNNL_ARG_WEIGHTS, wrap(right)},
                                      {DNNL_ARG_DST, wrap({.stored = result})}});
  stream.wait();
  return true;
}

std::unique_ptr<OneDnnWeight> OneDnnWeight::make(const at::Tensor& weight, OneDnnDemand demand) {
  const auto plan = plan_product(
      {{weight.size(1), weight.size(0)}, type_of(weight), memory::format_tag::any}, kUsualRows);
  if (!plan) return nullptr;
  const std::string_view kernel = plan.impl_info_str();
  if ((demand != OneDnnDemand::none && !kernel.starts_with("brg")) ||
      (demand == OneDnnDemand::amx && kernel.find("amx") == std::string_view::npos))
    return nullptr;
  auto made = std::make_unique<ReorderedWeight>(room_for(plan.weights_desc()), plan.weights_desc());
  made->fill(weight);
  return made;
}

std::unique_ptr<OneDnnWeight> OneDnnWeight::restore(const at::Tensor& bytes,
                                                    const at::Tensor& layout) {
  const auto* first = layout.const_data_ptr<std::uint8_t>();
  return std::make_unique<ReorderedWeight>(
      bytes, memory::desc(std::vector<std::uint8_t>(first, first + layout.numel())));
}

#else

bool onednn_has_bf16() {
  return false;
}

std::string describe_onednn() {
  return "none";
}

bool onednn_gemm(const Matrix& /*result*/, const GemmOperand& /*left*/,
                 const GemmOperand& /*right*/, bool /*adds*/) {
  return false;
}

std::unique_ptr<OneDnnWeight> OneDnnWeight::make(const at::Tensor& /*weight*/,
                                                 OneDnnDemand /*demand*/) {
  return nullptr;
}

std::unique_ptr<OneDnnWeight> OneDnnWeight::restore(const at::Tensor& /*bytes*/,
                                                    const at::Tensor& /*layout*/) {
  return nullptr;
}

#endif

}  // namespace onmt::ops::cpu
