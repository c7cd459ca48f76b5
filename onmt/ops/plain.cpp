#include "onmt/ops/plain.h"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/native_dropout.h>

#include <mutex>

#include "data/base/random.h"
#include "onmt/ops/record.h"

namespace onmt::ops {
namespace {

thread_local int plain_scopes = 0;

at::Tensor tracked(const at::Tensor& tensor, const Parameter& parameter) {
  return record(tensor, {}, parameter.trains(), [&parameter](const at::Tensor& gradient) {
    parameter.gradient.add_(gradient);
    return Operands{};
  });
}

}  // namespace

ReferenceOpsScope::ReferenceOpsScope() {
  ++plain_scopes;
}

ReferenceOpsScope::~ReferenceOpsScope() {
  --plain_scopes;
}

bool uses_plain_form(const at::Tensor& input) {
  return plain_scopes > 0 || !input.is_cpu();
}

at::Tensor tracked_value(const Parameter& parameter) {
  return tracked(parameter.value, parameter);
}

at::Tensor tracked_compute_weight(const Parameter& parameter) {
  return tracked(parameter.compute_weight, parameter);
}

void reseed(at::Device device, const Dropout& dropout) {
  const std::vector<std::uint32_t>& keys = *dropout.row_keys;
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(derive_key(keys.front(), {keys[keys.size() / 2], dropout.site}));
}

at::Tensor plain_dropout(const at::Tensor& input, const Dropout& dropout) {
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

}  // namespace onmt::ops
