#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/batching.h"
#include "onmt/decode/model_decoder.h"
#include "onmt/decode/search.h"
#include "onmt/device/memory_budget.h"

namespace onmt {

// Keeps a batch full, within the memory budget: jobs go in by length, and waiting ones replace
// those that are done. After running out of memory, the unfinished ones start over in a smaller
// batch.
class SearchQueue {
 public:
  // Gets a job's index and its hypotheses; none if it does not fit in memory alone.
  using Done = std::function<void(std::size_t, std::vector<Hypothesis>)>;

  // The models and the budget outlive this object.
  SearchQueue(std::vector<Member> members, SearchOptions options, SpecialIds specials,
              BatchLimit batch, const MemoryBudget& budget);

  [[nodiscard]] const SearchOptions& options() const { return options_; }

  // What the process may hold beside tensors and the searches.
  [[nodiscard]] std::uint64_t host_bytes() const;

  // Calls `done` once for each job, in any order.
  void run(std::span<const SearchJob> jobs, const Done& done);

 private:
  using Jobs = std::vector<const SearchJob*>;

  // Moves the jobs that fit from the end of `waiting` to the end of `live`, and returns them.
  std::span<const SearchJob* const> admit(Jobs& waiting, Jobs& live) const;
  [[nodiscard]] std::uint64_t heap_bytes(const SearchJob& job) const;

  std::vector<Member> members_;
  SearchOptions options_;
  SpecialIds specials_;
  BatchLimit batch_;
  const MemoryBudget& budget_;
  std::uint64_t least_host_bytes_;
  std::size_t fitting_tokens_ = SIZE_MAX;  // Lowered by each batch that did not fit.
};

}  // namespace onmt
