#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace onmt::ops {

// Rotary positions: pairs among the first columns of each head are turned by their row's angles.
struct Rotation {
  at::Tensor sines;  // [rows, pairs], fp32, as are the cosines.
  at::Tensor cosines;
  std::int64_t heads = 1;
  bool interleaves = false;  // Pair i is columns 2i and 2i + 1; else i and i + pairs.
};

// query_key_value: [rows, 3 * width]. Turns the queries and keys. It has only a plain form.
at::Tensor rotate(const at::Tensor& query_key_value, const Rotation& rotation);

}  // namespace onmt::ops
