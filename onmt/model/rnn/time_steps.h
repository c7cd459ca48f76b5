#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <vector>

#include "onmt/model/sequences.h"
#include "onmt/ops/row_selection.h"

namespace onmt {

// Sequences as a recurrence takes them: longest first, and then by position, so that each step is
// a run of rows for the first few sequences. All results are differentiable.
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
  // Puts one row for each sequence in that order.
  [[nodiscard]] const ops::RowSelection& sorted() const { return sorted_; }

  // From the sequences' rows to those of all steps, and some filler.
  [[nodiscard]] at::Tensor arrange(const at::Tensor& rows) const { return arranged_(rows); }
  // One matrix for each step, from one that is so arranged.
  [[nodiscard]] std::vector<at::Tensor> split(const at::Tensor& arranged) const;
  // Back to the sequences' rows.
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
