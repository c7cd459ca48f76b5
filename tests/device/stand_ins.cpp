// The simulated device's forms of the operators that only CUDA has. They refuse what CUDA's refuse,
// as far as LibTorch's source states it.

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <torch/library.h>

#include "onmt/ops/base/record.h"
#include "tests/device/simulation.h"

namespace onmt::test {
namespace {

at::Tensor& add_product_in_fp32(const at::Tensor& self, const at::Tensor& left,
                                const at::Tensor& right, at::ScalarType result_type,
                                const at::Scalar& beta, const at::Scalar& alpha, at::Tensor& out) {
  TORCH_CHECK(left.scalar_type() == right.scalar_type() && left.itemsize() == 2);
  TORCH_CHECK(result_type == at::kFloat && self.scalar_type() == at::kFloat &&
              out.scalar_type() == at::kFloat);
  TORCH_CHECK(!self.is_cpu() && !left.is_cpu() && !right.is_cpu());
  TORCH_CHECK(!left.requires_grad() && !right.requires_grad(), "it has no derivative");
  TORCH_CHECK(out.sizes() == at::IntArrayRef({left.size(0), right.size(1)}));
  Simulation& simulation = Simulation::instance();
  simulation.count("aten::addmm in fp32", {});
  if (simulation.only_counts) return out;
  simulation.compute([&] {
    out.copy_(self.cpu().addmm(left.cpu().to(at::kFloat), right.cpu().to(at::kFloat), beta, alpha));
  });
  return out;
}

// Flash and memory-efficient attention: one kernel forward, and one backward.
at::Tensor fused_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                           const std::optional<at::Tensor>& mask, double dropout, bool is_causal,
                           std::optional<double> scale, bool /*groups_queries*/) {
  const ops::Operands inputs{query, key, value};
  for (const at::Tensor& input : inputs) {
    TORCH_CHECK(!input.is_cpu() && input.dim() == 4 && input.scalar_type() == query.scalar_type());
    TORCH_CHECK(input.stride(3) == 1 && input.size(3) % 8 == 0, "CUDA would not fuse these heads");
  }
  TORCH_CHECK(!mask || (!mask->is_cpu() && !is_causal));
  TORCH_CHECK(query.size(0) <= 65535);
  Simulation& simulation = Simulation::instance();
  // As on a card, the heads lie side by side in memory.
  const at::Tensor output =
      at::empty({query.size(0), query.size(2), query.size(1), query.size(3)}, query.options())
          .transpose(1, 2);
  simulation.count("fused attention", {query, key, value, output});

  // The same attention on the host, whose graph gives the gradients.
  ops::Operands leaves;
  at::Tensor on_host;
  if (!simulation.only_counts) {
    simulation.compute([&] {
      for (std::size_t index = 0; index < inputs.size(); ++index)
        leaves.at(index) = inputs.at(index).detach().cpu().requires_grad_();
      on_host = at::scaled_dot_product_attention(leaves[0], leaves[1], leaves[2],
                                                 mask ? std::optional(mask->cpu()) : std::nullopt,
                                                 dropout, is_causal, scale);
      output.copy_(on_host.detach());
    });
  }
  return ops::record(output, inputs, /*trains_parameters=*/false, [=](const at::Tensor& gradient) {
    Simulation& device = Simulation::instance();
    ops::Operands results{at::empty_like(query), at::empty_like(key), at::empty_like(value)};
    device.count("fused attention backward",
                 {query, key, value, output, gradient, results[0], results[1], results[2]});
    if (!on_host.defined()) return results;
    device.compute([&] {
      on_host.backward(gradient.cpu());
      for (std::size_t index = 0; index < results.size(); ++index)
        results.at(index).copy_(leaves.at(index).grad());
    });
    return results;
  });
}

}  // namespace

void add_cuda_stand_ins() {
  static auto kernels = MAKE_TORCH_LIBRARY_IMPL(aten, PrivateUse1);
  kernels.impl("addmm.dtype_out", add_product_in_fp32);
  static auto with_gradients = MAKE_TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1);
  with_gradients.impl("scaled_dot_product_attention", fused_attention);
}

}  // namespace onmt::test
