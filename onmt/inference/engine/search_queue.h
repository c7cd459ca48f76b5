#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/batching.h"
#include "onmt/inference/search/model_decoder.h"
#include "onmt/inference/search/search.h"
#include "onmt/runtime/memory_budget.h"

namespace onmt {

// Keeps batches full, within the memory budget: jobs go in by length, and waiting ones replace
// those that are done. After running out of memory, the unfinished ones start over in a smaller
// batch.
//
// Given enough jobs, each of `threads` threads works through a batch of its own, which is faster
// than sharing every small op. That needs packed models.
class SearchQueue {
 public:
  // Gets a job's index and its hypotheses; none if it does not fit in memory alone.
  using Done = std::function<void(std::size_t, std::vector<Hypothesis>)>;

  // The models and the budget outlive this object.
  SearchQueue(std::vector<Member> members, SearchOptions options, SpecialIds specials,
              BatchLimit batch, const MemoryBudget& budget, std::size_t threads = 1);

  [[nodiscard]] const SearchOptions& options() const { return options_; }
  // What the process may hold beside tensors and the searches.
  [[nodiscard]] std::uint64_t host_bytes() const;

  // Calls `done` once for each job, in any order, from one thread at a time.
  void run(std::span<const SearchJob> jobs, const Done& done);

 private:
  using Jobs = std::vector<const SearchJob*>;
  using Finish = std::function<void(SearchResult)>;

  // Jobs for one batch after another. Those that wait are sorted, and the last go first.
  struct Lane {
    Jobs waiting;
    Jobs live;
    bool is_shared = false;  // Since it was last empty, it has had several jobs at once.
  };

  // Moves the jobs that fit to the end of the live ones, and returns them.
  std::span<const SearchJob* const> admit(Lane& lane) const;
  [[nodiscard]] std::uint64_t heap_bytes(const SearchJob& job) const;
  // Until the lane is empty or memory runs out, when it returns false.
  bool work_through(Lane& lane, bool reserves, const Finish& finish) const;
  // Returns the jobs that are left if memory runs out.
  [[nodiscard]] Jobs run_side_by_side(const Jobs& jobs, const Finish& finish) const;
  void run_one_lane(Jobs jobs, const Finish& finish);

  std::vector<Member> members_;
  SearchOptions options_;
  SpecialIds specials_;
  BatchLimit batch_;
  const MemoryBudget& budget_;
  std::uint64_t least_host_bytes_;
  std::size_t threads_;
  std::size_t fitting_tokens_ = SIZE_MAX;  // Lowered by each batch that did not fit.
};

}  // namespace onmt
