#include "onmt/ops/row_selection.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "onmt/runtime/upload.h"
#include "onmt/ops/record.h"

namespace onmt::ops {

RowSelection::Gather RowSelection::Gather::of(std::span<const std::int32_t> sources,
                                              at::Device device) {
  const at::Tensor indices = upload(sources, device);
  if (std::ranges::min(sources) >= 0) return {.sources = indices};
  return {.sources = indices.clamp_min(0), .is_gap = indices.lt(0).unsqueeze(1)};
}

at::Tensor RowSelection::Gather::apply(const at::Tensor& matrix) const {
  const at::Tensor selected = matrix.index_select(0, sources);
  return is_gap.defined() ? selected.masked_fill_(is_gap, 0) : selected;
}

RowSelection::RowSelection(std::span<const std::int32_t> sources, std::int64_t rows,
                           at::Device device) {
  std::vector<std::int32_t> places(static_cast<std::size_t>(rows), kGap);
  bool moves = std::ssize(sources) != rows;
  for (std::int32_t place = 0; const std::int32_t source : sources) {
    if (source != kGap) places[static_cast<std::size_t>(source)] = place;
    moves |= source != place++;
  }
  if (!moves) return;
  forth_ = Gather::of(sources, device);
  back_ = Gather::of(places, device);
}

at::Tensor RowSelection::operator()(const at::Tensor& matrix) const {
  if (!forth_.sources.defined()) return matrix;
  return record(
      forth_.apply(matrix.detach()), {matrix}, /*trains_parameters=*/false,
      [back = back_](const at::Tensor& gradient) -> Operands { return {back.apply(gradient)}; });
}

RowSelection RowSelection::inverse() const {
  RowSelection swapped = *this;
  std::swap(swapped.forth_, swapped.back_);
  return swapped;
}

}  // namespace onmt::ops
