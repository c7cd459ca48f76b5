#include "onmt/ops/rotary.h"

#include "onmt/ops/record.h"

namespace onmt::ops {
namespace {

at::Tensor turn(const at::Tensor& matrix, const Rotation& rotation, double direction) {
  const std::int64_t pairs = rotation.sines.size(1);
  // [rows, 2 * heads, pairs]: the first or second number of each pair.
  const auto half = [&](const at::Tensor& whole, std::int64_t which) {
    const at::Tensor heads =
        whole.unflatten(1, {3 * rotation.heads, -1}).narrow(1, 0, 2 * rotation.heads);
    return rotation.interleaves ? heads.slice(2, which, 2 * pairs, 2)
                                : heads.narrow(2, which * pairs, pairs);
  };
  const at::Tensor sines = rotation.sines.unsqueeze(1);
  const at::Tensor cosines = rotation.cosines.unsqueeze(1);
  at::Tensor turned = matrix.clone();
  half(turned, 0).copy_(half(matrix, 0).mul(cosines).addcmul_(half(matrix, 1), sines, -direction));
  half(turned, 1).copy_(half(matrix, 1).mul(cosines).addcmul_(half(matrix, 0), sines, direction));
  return turned;
}

}  // namespace

at::Tensor rotate(const at::Tensor& query_key_value, const Rotation& rotation) {
  return record(turn(query_key_value.detach(), rotation, 1), {query_key_value},
                /*trains_parameters=*/false, [rotation](const at::Tensor& gradient) -> Operands {
                  return {turn(gradient, rotation, -1)};
                });
}

}  // namespace onmt::ops
