#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>

// Copies from the host that do not wait for the device. Later work on it sees their results.
namespace onmt {

// On the CPU it is the same tensor.
at::Tensor upload(const at::Tensor& values, at::Device device);

// As int64, which every indexing operator takes.
at::Tensor upload(std::span<const std::int32_t> indices, at::Device device);

}  // namespace onmt
