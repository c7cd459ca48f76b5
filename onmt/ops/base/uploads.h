#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "onmt/ops/base/types.h"

// Gets the indices that CUDA kernels read onto the device. A decoding step needs six small lists,
// and each copy costs as much as a kernel. So its callers announce them first, and they travel
// together when the first is needed.
namespace onmt::ops {

// Indices on the host, which this only refers to. On the device each kind is one list of int32, in
// the layout that the kernels in cuda/kernels/kernels.h state for their `ids`, `keys` and `rules`.
class HostIndices {
 public:
  HostIndices(std::span<const std::int32_t> list) : source_(list) {}
  HostIndices(const std::vector<std::int32_t>& list) : source_(std::span(list)) {}
  HostIndices(const CachedLayout& layout) : source_(&layout) {}
  HostIndices(std::span<const TokenRule> rules) : source_(rules) {}

  // The bytes that it refers to, which tell it from others.
  [[nodiscard]] std::pair<const void*, std::size_t> identity() const;
  void append_to(std::vector<std::int32_t>& list) const;

 private:
  std::variant<std::span<const std::int32_t>, const CachedLayout*, std::span<const TokenRule>>
      source_;
};

// Collects what is announced on one thread. It allocates nothing after its first use, unless
// something is then uploaded.
class UploadBatch {
 public:
  // While this lives, announce and device_indices on its thread go through the batch.
  class Use {
   public:
    explicit Use(UploadBatch& batch);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    UploadBatch* outer_;
  };

 private:
  friend void announce(const HostIndices& indices);
  friend at::Tensor device_indices(const HostIndices& indices, at::Device device);

  void upload_waiting(at::Device device);

  std::vector<HostIndices> announced_;
  std::vector<at::Tensor> uploaded_;  // The copies of the first so many.
};

// Says that an op may need these indices. They must stay as they are until the UploadBatch::Use
// ends. Without one it does nothing.
void announce(const HostIndices& indices);

// The indices as int32 on the device. It does not wait for the device.
at::Tensor device_indices(const HostIndices& indices, at::Device device);

// Such a tensor, for the structs of types.h, which cannot name LibTorch's types.
struct DeviceCopy {
  at::Tensor indices;
};

// The buckets' values on the device, which is the same at each call.
const at::Tensor& device_buckets(const DistanceBuckets& buckets, at::Device device);

}  // namespace onmt::ops
