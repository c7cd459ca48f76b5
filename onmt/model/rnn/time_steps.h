#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <vector>

#include "onmt/model/sequences.h"
#include "onmt/ops/base/row_selection.h"

// Reorders the rows of sequences for a recurrence, and back.

namespace onmt {

// Rows are sorted by position, and within a position by sequence, longest first. So each time step
// is a run of rows, called slots, for the sequences that have not ended. All results are
// differentiable. One pass owns it, on one thread.
class TimeSteps {
 public:
  // Outside fp32, a step's rows are rounded up to this while there are sequences to fill them,
  // since oneDNN generates code for each shape. Those rows get zeros, and their results are not
  // used.
  static constexpr std::int64_t kRowMultiple = 8;

  TimeSteps(const Sequences& sequences, bool is_reversed, at::ScalarType compute_type,
            at::Device device);

  [[nodiscard]] std::size_t count() const { return steps_.size(); }
  // For each of a step's rows: its row in the sequences, or a gap.
  [[nodiscard]] std::span<const std::int32_t> rows(std::size_t step) const;
  // The sequences, longest first.
  [[nodiscard]] const std::vector<std::int32_t>& order() const { return order_; }
  // Puts a matrix with one row for each sequence into that order.
  [[nodiscard]] const ops::RowSelection& sorted() const { return sorted_; }

  // Takes a matrix with the sequences' rows, and gives one with all steps' slots and some filler.
  [[nodiscard]] at::Tensor arrange(const at::Tensor& rows) const { return arranged_(rows); }
  // Splits a result of arrange into one matrix for each step.
  [[nodiscard]] std::vector<at::Tensor> split(const at::Tensor& arranged) const;
  // Undoes split and arrange.
  [[nodiscard]] at::Tensor join(const std::vector<at::Tensor>& steps) const;
  // The rows of a step's matrix whose sequences end there. Undefined if none does.
  [[nodiscard]] at::Tensor ending(std::size_t step, const at::Tensor& matrix) const;
  // From the results of ending() for all steps, to one row for each sequence in their own order.
  [[nodiscard]] at::Tensor join_endings(std::vector<at::Tensor> endings) const;

 private:
  struct Step {
    std::int64_t first_slot = 0;
    std::int64_t slots = 0;
    std::int64_t live = 0;  // Sequences that have a token here.
  };

  static std::vector<Step> plan(const Sequences& sequences, std::span<const std::int32_t> order,
                                std::int64_t multiple);
  [[nodiscard]] std::vector<std::int32_t> row_of_each_slot(const Sequences& sequences,
                                                           bool is_reversed) const;

  std::vector<std::int32_t> order_;
  std::vector<Step> steps_;
  std::vector<std::int32_t> rows_;  // By slot.
  std::int64_t filler_;
  ops::RowSelection sorted_;
  ops::RowSelection arranged_;
};

}  // namespace onmt
