#include "onmt/ops/padding.h"

#include <algorithm>
#include <numeric>
#include <vector>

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
