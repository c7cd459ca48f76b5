#include "onmt/ops/padding.h"

#include <algorithm>
#include <vector>

#include "onmt/device/upload.h"
#include "onmt/ops/record.h"

namespace onmt::ops {

Padding::Selection Padding::Selection::of(std::span<const std::int32_t> sources,
                                          at::Device device) {
  const at::Tensor indices = upload(sources, device);
  if (std::ranges::min(sources) >= 0) return {.sources = indices};
  return {.sources = indices.clamp_min(0), .is_gap = indices.lt(0).unsqueeze(1)};
}

at::Tensor Padding::Selection::apply(const at::Tensor& matrix) const {
  const at::Tensor selected = matrix.index_select(0, sources);
  return is_gap.defined() ? selected.masked_fill_(is_gap, 0) : selected;
}

Padding::Padding(std::span<const RowRange> sequences, std::int64_t rows, at::Device device)
    : sequences_(std::ssize(sequences)),
      longest_(static_cast<std::int64_t>(std::ranges::max(sequences, {}, &RowRange::count).count)) {
  const auto longest = static_cast<std::size_t>(longest_);
  std::vector<std::int32_t> row_of_slot(sequences.size() * longest, -1);
  std::vector<std::int32_t> slot_of_row(static_cast<std::size_t>(rows), -1);
  for (std::size_t sequence = 0; sequence < sequences.size(); ++sequence) {
    for (std::size_t token = 0; token < sequences[sequence].count; ++token) {
      const std::size_t row = sequences[sequence].begin + token;
      const std::size_t slot = (sequence * longest) + token;
      row_of_slot[slot] = static_cast<std::int32_t>(row);
      slot_of_row[row] = static_cast<std::int32_t>(slot);
    }
  }
  // As in decoding, where the cache is a padded batch already.
  if (row_of_slot == slot_of_row && std::ranges::min(row_of_slot) == 0 &&
      std::ranges::is_sorted(row_of_slot)) {
    return;
  }
  to_slots_ = Selection::of(row_of_slot, device);
  to_rows_ = Selection::of(slot_of_row, device);
  if (to_slots_.is_gap.defined())
    is_token_ = to_slots_.is_gap.logical_not().view({sequences_, 1, 1, longest_});
}

at::Tensor Padding::select(const at::Tensor& matrix, const Selection& forth,
                           const Selection& back) {
  if (!forth.sources.defined()) return matrix;
  return record(forth.apply(matrix.detach()), {matrix}, /*trains_parameters=*/false,
                [back](const at::Tensor& gradient) -> Operands { return {back.apply(gradient)}; });
}

at::Tensor Padding::pad(const at::Tensor& rows) const {
  return select(rows, to_slots_, to_rows_).unflatten(0, {sequences_, longest_});
}

at::Tensor Padding::unpad(const at::Tensor& slots) const {
  return select(slots.flatten(0, 1), to_rows_, to_slots_);
}

}  // namespace onmt::ops
