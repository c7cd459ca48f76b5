#include "onmt/model/rnn/time_steps.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "onmt/ops/ops.h"

namespace onmt {
namespace {

const ops::RowRange& range_of(const Sequences& sequences, std::int32_t sequence) {
  return sequences.ranges[static_cast<std::size_t>(sequence)];
}

std::vector<std::int32_t> longest_first(const Sequences& sequences) {
  std::vector<std::int32_t> order(sequences.ranges.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int32_t sequence) {
    return range_of(sequences, sequence).count;
  });
  return order;
}

std::int64_t shortfall(std::int64_t count, std::int64_t multiple) {
  return (multiple - (count % multiple)) % multiple;
}

std::vector<std::int32_t> with_gaps(std::vector<std::int32_t> rows, std::int64_t gaps) {
  rows.insert(rows.end(), static_cast<std::size_t>(gaps), ops::RowSelection::kGap);
  return rows;
}

}  // namespace

std::vector<TimeSteps::Step> TimeSteps::plan(const Sequences& sequences,
                                             std::span<const std::int32_t> order,
                                             std::int64_t multiple) {
  std::vector<Step> steps(range_of(sequences, order[0]).count);
  std::int64_t live = std::ssize(order);
  std::int64_t first_slot = 0;
  for (std::size_t position = 0; position < steps.size(); ++position) {
    while (range_of(sequences, order[static_cast<std::size_t>(live - 1)]).count <= position) --live;
    steps[position] = {.first_slot = first_slot,
                       .slots = std::min(live + shortfall(live, multiple), std::ssize(order)),
                       .live = live};
    first_slot += steps[position].slots;
  }
  return steps;
}

std::vector<std::int32_t> TimeSteps::row_of_each_slot(const Sequences& sequences,
                                                      bool is_reversed) const {
  std::vector<std::int32_t> rows;
  for (std::size_t position = 0; position < steps_.size(); ++position) {
    const Step& step = steps_[position];
    for (const std::int32_t sequence :
         std::span(order_).first(static_cast<std::size_t>(step.live))) {
      const ops::RowRange range = range_of(sequences, sequence);
      rows.push_back(static_cast<std::int32_t>(is_reversed ? range.end() - 1 - position
                                                           : range.begin + position));
    }
    rows = with_gaps(std::move(rows), step.slots - step.live);
  }
  return rows;
}

TimeSteps::TimeSteps(const Sequences& sequences, bool is_reversed, at::ScalarType compute_type,
                     at::Device device)
    : order_(longest_first(sequences)),
      steps_(plan(sequences, order_, compute_type == at::kFloat ? 1 : kRowMultiple)),
      rows_(row_of_each_slot(sequences, is_reversed)),
      filler_(shortfall(std::ssize(rows_), static_cast<std::int64_t>(
                                               ops::preferred_row_multiple(device, compute_type)))),
      sorted_(order_, std::ssize(order_), device),
      arranged_(with_gaps(rows_, filler_), std::ssize(sequences.ids), device) {}

std::span<const std::int32_t> TimeSteps::rows(std::size_t step) const {
  return std::span(rows_).subspan(static_cast<std::size_t>(steps_[step].first_slot),
                                  static_cast<std::size_t>(steps_[step].slots));
}

std::vector<at::Tensor> TimeSteps::split(const at::Tensor& arranged) const {
  std::vector<std::int64_t> sizes;
  sizes.reserve(steps_.size() + 1);
  for (const Step& step : steps_) sizes.push_back(step.slots);
  sizes.push_back(filler_);
  std::vector<at::Tensor> parts = arranged.split_with_sizes(sizes);
  parts.pop_back();
  return parts;
}

at::Tensor TimeSteps::join(const std::vector<at::Tensor>& steps) const {
  std::vector<at::Tensor> parts = steps;
  if (filler_ > 0) parts.push_back(steps[0].new_zeros({filler_, steps[0].size(1)}));
  return arranged_.inverse()(at::cat(parts));
}

at::Tensor TimeSteps::ending(std::size_t step, const at::Tensor& matrix) const {
  const std::int64_t going_on = step + 1 < steps_.size() ? steps_[step + 1].live : 0;
  return going_on == steps_[step].live ? at::Tensor()
                                       : matrix.slice(0, going_on, steps_[step].live);
}

at::Tensor TimeSteps::join_endings(std::vector<at::Tensor> endings) const {
  std::erase_if(endings, [](const at::Tensor& rows) { return !rows.defined(); });
  std::ranges::reverse(endings);
  return sorted_.inverse()(at::cat(endings));
}

}  // namespace onmt
