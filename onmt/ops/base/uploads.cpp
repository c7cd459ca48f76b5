#include "onmt/ops/base/uploads.h"

#include <ATen/ops/tensor.h>

#include <algorithm>

#include "onmt/runtime/device.h"

namespace onmt::ops {
namespace {

thread_local UploadBatch* batch_in_use = nullptr;

void append(std::vector<std::int32_t>& list, std::span<const std::int32_t> indices) {
  list.insert(list.end(), indices.begin(), indices.end());
}

void append(std::vector<std::int32_t>& list, const CachedLayout* layout) {
  const std::size_t header = 2 * layout->groups.back().queries.end();
  for (const auto& [queries, keys] : layout->groups) {
    for (std::size_t query = 0; query < queries.count; ++query) {
      list.push_back(static_cast<std::int32_t>(header + keys.begin));
      list.push_back(static_cast<std::int32_t>(header + keys.end()));
    }
  }
  append(list, layout->key_rows);
}

void append(std::vector<std::int32_t>& list, std::span<const TokenRule> rules) {
  for (auto place = static_cast<std::int32_t>(3 * rules.size()); const TokenRule& rule : rules) {
    const std::int32_t end = place + static_cast<std::int32_t>(rule.banned.size());
    list.insert(list.end(), {rule.forced, std::exchange(place, end), end});
  }
  for (const TokenRule& rule : rules) append(list, rule.banned);
}

}  // namespace

std::pair<const void*, std::size_t> HostIndices::identity() const {
  return std::visit(
      []<class Source>(Source source) -> std::pair<const void*, std::size_t> {
        if constexpr (std::is_pointer_v<Source>) {
          return {source, sizeof(*source)};
        } else {
          return {source.data(), source.size_bytes()};
        }
      },
      source_);
}

void HostIndices::append_to(std::vector<std::int32_t>& list) const {
  std::visit([&](auto source) { append(list, source); }, source_);
}

UploadBatch::Use::Use(UploadBatch& batch) : outer_(std::exchange(batch_in_use, &batch)) {}

UploadBatch::Use::~Use() {
  batch_in_use->announced_.clear();
  batch_in_use->uploaded_.clear();
  batch_in_use = outer_;
}

void UploadBatch::upload_waiting(at::Device device) {
  std::vector<std::int32_t> all;
  std::vector<std::int64_t> sizes;
  for (const HostIndices& indices : std::span(announced_).subspan(uploaded_.size())) {
    const std::int64_t before = std::ssize(all);
    indices.append_to(all);
    sizes.push_back(std::ssize(all) - before);
  }
  for (at::Tensor& part : upload(at::tensor(all), device).split_with_sizes(sizes))
    uploaded_.push_back(std::move(part));
}

void announce(const HostIndices& indices) {
  if (batch_in_use != nullptr) batch_in_use->announced_.push_back(indices);
}

at::Tensor device_indices(const HostIndices& indices, at::Device device) {
  if (UploadBatch* batch = batch_in_use) {
    const auto place = static_cast<std::size_t>(
        std::ranges::find(batch->announced_, indices.identity(), &HostIndices::identity) -
        batch->announced_.begin());
    if (place < batch->announced_.size()) {
      if (place >= batch->uploaded_.size()) batch->upload_waiting(device);
      return batch->uploaded_[place];
    }
  }
  std::vector<std::int32_t> list;
  indices.append_to(list);
  return upload(at::tensor(list), device);
}

const at::Tensor& device_buckets(const DistanceBuckets& buckets, at::Device device) {
  if (!buckets.on_device)
    buckets.on_device =
        std::make_shared<const DeviceCopy>(upload(at::tensor(buckets.values), device));
  return buckets.on_device->indices;
}

}  // namespace onmt::ops
