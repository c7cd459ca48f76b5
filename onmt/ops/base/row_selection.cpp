#include "onmt/ops/base/row_selection.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "onmt/ops/base/record.h"
#include "onmt/runtime/device.h"

namespace onmt::ops {
namespace {

std::vector<std::int32_t> row_of_each_slot(std::span<const RowRange> sequences,
                                           std::int64_t longest) {
  std::vector rows(sequences.size() * static_cast<std::size_t>(longest), RowSelection::kGap);
  for (auto first = rows.begin(); const RowRange& sequence : sequences) {
    std::iota(first, first + static_cast<std::int64_t>(sequence.count),
              static_cast<std::int32_t>(sequence.begin));
    first += longest;
  }
  return rows;
}

}  // namespace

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
  forward_ = Gather::of(sources, device);
  backward_ = Gather::of(places, device);
}

at::Tensor RowSelection::operator()(const at::Tensor& matrix) const {
  if (!forward_.sources.defined()) return matrix;
  return record(forward_.apply(matrix.detach()), {matrix}, /*trains_parameters=*/false,
                [backward = backward_](const at::Tensor& gradient) -> Operands {
                  return {backward.apply(gradient)};
                });
}

RowSelection RowSelection::inverse() const {
  RowSelection swapped = *this;
  std::swap(swapped.forward_, swapped.backward_);
  return swapped;
}

Padding::Padding(std::span<const RowRange> sequences, std::int64_t rows, at::Device device)
    : sequences_(std::ssize(sequences)),
      longest_(static_cast<std::int64_t>(std::ranges::max(sequences, {}, &RowRange::count).count)),
      to_slots_(row_of_each_slot(sequences, longest_), rows, device) {
  if (to_slots_.is_gap().defined())
    is_token_ = to_slots_.is_gap().logical_not().view({sequences_, 1, 1, longest_});
}

at::Tensor Padding::pad(const at::Tensor& rows) const {
  return to_slots_(rows).unflatten(0, {sequences_, longest_});
}

at::Tensor Padding::unpad(const at::Tensor& slots) const {
  return to_slots_.inverse()(slots.flatten(0, 1));
}

}  // namespace onmt::ops
