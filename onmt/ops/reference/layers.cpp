// The reference forms of embeddings, linear layers, activations, norms and dropout.

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/native_dropout.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>

#include <mutex>

#include "data/base/random.h"
#include "onmt/ops/base/record.h"
#include "onmt/ops/reference/backend.h"
#include "onmt/runtime/device.h"

namespace onmt::ops::reference {
namespace {

at::Tensor embed(const std::vector<std::int32_t>& ids, const std::vector<std::int32_t>& positions,
                 const EmbeddingTables& tables, const Dropout& dropout) {
  const Parameter& tokens = *tables.tokens;
  const float scale = tables.token_scale;
  const at::Tensor rows = upload(ids, tokens.value.device());
  const at::Tensor sum = tokens.value.index_select(0, rows).mul_(scale);
  if (tables.positions.defined())
    sum.add_(tables.positions.index_select(0, upload(positions, sum.device())));
  // Autograd would make a gradient of the whole table.
  const auto add_gradient = [&tokens, rows, scale](const at::Tensor& gradient) {
    tokens.gradient.index_add_(0, rows, gradient, scale);
    return Operands{};
  };
  return reference::drop_out(record(sum, {}, tokens.trains(), add_gradient), dropout);
}

at::Tensor feed_forward(const at::Tensor& input, const Linear& inner, const Linear& outer,
                        const Dropout& dropout) {
  return reference::linear(reference::drop_out(reference::linear(input, inner).relu(), dropout),
                           outer);
}

at::Tensor activate(const at::Tensor& input, const at::Tensor& up_projection, Smooth function,
                    const Dropout& dropout) {
  const at::Tensor gate = function == Smooth::swish
                              ? at::silu(input)
                              : at::gelu(input, function == Smooth::gelu ? "none" : "tanh");
  return reference::drop_out(up_projection.defined() ? gate.mul(up_projection) : gate, dropout);
}

at::Tensor layer_norm(const at::Tensor& input, const Norm& norm, double epsilon,
                      at::ScalarType result_type) {
  const at::Tensor gain = tracked_value(*norm.gain);
  if (norm.bias == nullptr)
    return at::rms_norm(input, {input.size(1)}, gain, epsilon).to(result_type);
  return at::layer_norm(input, {input.size(1)}, gain, tracked_value(*norm.bias), epsilon)
      .to(result_type);
}

at::Tensor add_residual(const at::Tensor& stream, const at::Tensor& branch,
                        const Dropout& dropout) {
  return stream.add(reference::drop_out(branch, dropout));
}

Normalized add_and_normalize(const at::Tensor& stream, const at::Tensor& branch,
                             const Dropout& dropout, const Norm& norm, double epsilon,
                             at::ScalarType result_type) {
  const at::Tensor sum = reference::add_residual(stream, branch, dropout);
  return {.stream = sum, .output = reference::layer_norm(sum, norm, epsilon, result_type)};
}

}  // namespace

at::Tensor linear(const at::Tensor& input, const Linear& layer) {
  const at::Tensor cast = input.to(layer.compute_type()).contiguous();
  const at::Tensor weight = tracked_compute_weight(*layer.weight).t();
  if (layer.bias == nullptr) return cast.mm(weight);
  return tracked_value(*layer.bias).to(cast.scalar_type()).addmm(cast, weight);
}

void reseed(at::Device device, const Dropout& dropout) {
  const std::vector<std::uint32_t>& keys = dropout.row_keys->values;
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(derive_key(keys.front(), {keys[keys.size() / 2], dropout.site}));
}

at::Tensor drop_out(const at::Tensor& input, const Dropout& dropout) {
  if (!dropout.is_active()) return input;
  if (!input.is_cpu()) {
    reseed(input.device(), dropout);
    return std::get<0>(at::native_dropout(input, dropout.rate, /*train=*/true));
  }
  const at::Tensor mask = at::empty(input.sizes());
  auto* factor = mask.data_ptr<float>();
  for (std::int64_t row = 0; row < input.size(0); ++row) {
    const std::uint32_t seed = dropout.row_seed(static_cast<std::size_t>(row));
    for (std::uint32_t column = 0; column < input.size(1); ++column) {
      *factor++ = dropout.factor(seed, column);
    }
  }
  return input.mul(mask).to(input.scalar_type());
}

void add_layer_ops(Backend& backend) {
  backend.embed = reference::embed;
  backend.linear = reference::linear;
  backend.feed_forward = reference::feed_forward;
  backend.activate = reference::activate;
  backend.layer_norm = reference::layer_norm;
  backend.drop_out = reference::drop_out;
  backend.add_residual = reference::add_residual;
  backend.add_and_normalize = reference::add_and_normalize;
  // A GPU's tensor cores work in tiles.
  backend.footprint.row_multiple = [](at::ScalarType type) -> std::size_t {
    return type == at::kFloat ? 8 : 64;
  };
  backend.footprint.copies_weight_gradients = true;
  backend.footprint.stores_masks = true;
  backend.footprint.keeps_gate = true;
}

}  // namespace onmt::ops::reference
