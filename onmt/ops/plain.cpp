#include "onmt/ops/plain.h"

#include <ATen/ops/empty.h>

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

PlainOpsScope::PlainOpsScope() {
  ++plain_scopes;
}

PlainOpsScope::~PlainOpsScope() {
  --plain_scopes;
}

bool uses_plain_form(const at::Tensor& input) {
  return plain_scopes > 0 || !input.is_cpu();
}

at::Tensor tracked_value(const Parameter& parameter) {
  return tracked(parameter.value, parameter);
}

at::Tensor tracked_operand(const Parameter& parameter) {
  return tracked(parameter.operand, parameter);
}

at::Tensor plain_dropout(const at::Tensor& input, const Dropout& dropout) {
  if (!dropout.is_active()) return input;
  const at::Tensor mask = at::empty(input.sizes());
  auto* factor = mask.data_ptr<float>();
  for (std::int64_t row = 0; row < input.size(0); ++row) {
    const std::uint32_t seed = dropout.row_seed(static_cast<std::size_t>(row));
    for (std::uint32_t column = 0; column < input.size(1); ++column) {
      *factor++ = dropout.factor(seed, column);
    }
  }
  return input.mul(mask.to(input.device())).to(input.scalar_type());
}

}  // namespace onmt::ops
