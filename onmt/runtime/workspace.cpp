#include "onmt/runtime/workspace.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <utility>

namespace onmt {
namespace {

thread_local Workspace* in_use = nullptr;

}  // namespace

Workspace::Use::Use(Workspace& workspace) : outer_(std::exchange(in_use, &workspace)) {}

Workspace::Use::~Use() {
  in_use = outer_;
}

bool Workspace::is_in_use() {
  return in_use != nullptr;
}

at::Tensor Workspace::take(std::int64_t rows, std::int64_t columns, at::ScalarType type) {
  const auto free = std::ranges::find_if(matrices_, [&](const at::Tensor& matrix) {
    return matrix.use_count() == 1 && matrix.size(1) == columns && matrix.scalar_type() == type &&
           matrix.storage().use_count() == 1;
  });
  if (free != matrices_.end()) {
    if (static_cast<std::size_t>(rows * columns) * free->itemsize() <= free->storage().nbytes()) {
      free->unsafeGetTensorImpl()->set_sizes_contiguous({rows, columns});
      return *free;
    }
    matrices_.erase(free);
  }
  return matrices_.emplace_back(at::empty({rows, columns}, type));
}

at::Tensor new_matrix(std::int64_t rows, std::int64_t columns, at::ScalarType type) {
  return in_use == nullptr ? at::empty({rows, columns}, type) : in_use->take(rows, columns, type);
}

}  // namespace onmt
