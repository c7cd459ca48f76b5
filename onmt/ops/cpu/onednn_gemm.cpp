#include "onmt/ops/cpu/onednn_gemm.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <string_view>

#ifdef ONMT_WITH_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>
#endif

namespace onmt::ops::cpu {

std::int64_t LibraryProduct::filled_rows(std::int64_t rows) {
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

Type type_of(const at::Tensor& weight) {
  if (weight.scalar_type() == at::kChar) return Type::s8;
  if (weight.scalar_type() == at::kFloat) return Type::f32;
  return weight.scalar_type() == at::kHalf ? Type::f16 : Type::bf16;
}

// Empty if there is no such product.
dnnl::matmul::primitive_desc plan_product(const memory::desc& weight, std::int64_t rows) {
  const bool is_int8 = weight.get_data_type() == Type::s8;
  const memory::dims shape = weight.get_dims();
  dnnl::primitive_attr attributes;
  // Else each of a model's many products would keep its own.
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

class OneDnnProduct final : public LibraryProduct {
 public:
  OneDnnProduct(const at::Tensor& weight, const memory::desc& layout)
      : bytes_(room_for(layout)), weight_(layout, engine(), bytes_.data_ptr()) {
    memory plain({layout.get_dims(), type_of(weight), memory::format_tag::ba}, engine(),
                 weight.data_ptr());
    dnnl::stream stream(engine());
    dnnl::reorder(plain, weight_).execute(stream, plain, weight_);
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

std::unique_ptr<LibraryProduct> LibraryProduct::make(const at::Tensor& weight, Demand demand) {
  const auto plan = plan_product(
      {{weight.size(1), weight.size(0)}, type_of(weight), memory::format_tag::any}, kUsualRows);
  if (!plan) return nullptr;
  const std::string_view kernel = plan.impl_info_str();
  if ((demand != Demand::none && !kernel.starts_with("brg")) ||
      (demand == Demand::amx && kernel.find("amx") == std::string_view::npos))
    return nullptr;
  return std::make_unique<OneDnnProduct>(weight, plan.weights_desc());
}

#else

std::unique_ptr<LibraryProduct> LibraryProduct::make(const at::Tensor& /*weight*/,
                                                     Demand /*demand*/) {
  return nullptr;
}

#endif

}  // namespace onmt::ops::cpu
