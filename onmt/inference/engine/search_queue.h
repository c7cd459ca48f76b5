#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/batching.h"
#include "onmt/inference/search/search.h"
#include "onmt/runtime/memory_budget.h"

// Continuous batching: any number of search jobs, through batches of a limited size.
namespace onmt {

// Keeps batches full, within the memory budget: jobs go in by length, and waiting ones replace
// those that are done. After running out of memory, the unfinished ones start over in a smaller
// batch.
//
// Given enough jobs, each of `threads` threads works through a batch of its own, which is faster
// than sharing every small op. That needs packed models. Its Engine owns it and makes one call at a
// time.
class SearchQueue {
 public:
  // Gets a job's index and its hypotheses; none if the job does not fit in memory even alone.
  using Done = std::function<void(std::size_t, std::vector<Hypothesis>)>;

  // The budget outlives this object. `averages_probabilities` is passed to ModelDecoder.
  SearchQueue(SpecialIds specials, BatchLimit batch, const MemoryBudget& budget,
              std::size_t threads = 1, bool averages_probabilities = false);

  [[nodiscard]] bool averages_probabilities() const { return averages_probabilities_; }
  // The host memory to allow for all that is neither a tensor nor part of a search.
  [[nodiscard]] std::uint64_t host_bytes() const;

  // Searches with these models. Calls `done` once for each job, in any order, from one thread at a
  // time. `result_bytes` is the most heap that those calls will keep.
  void run(std::vector<Member> members, std::span<const SearchJob> jobs, std::uint64_t result_bytes,
           const Done& done);

 private:
  using Jobs = std::vector<const SearchJob*>;
  using Finish = std::function<void(SearchResult)>;

  // A batch (`live`) and the jobs that wait for a place in it, sorted by length. The last go first.
  struct Lane {
    Jobs waiting;
    Jobs live;
    bool is_shared = false;  // Since it was last empty, it has had several jobs at once.
  };

  // Moves the jobs that fit to the end of the live ones, and returns them.
  std::span<const SearchJob* const> admit(Lane& lane) const;
  [[nodiscard]] std::uint64_t heap_bytes(const SearchJob& job) const;
  // Runs all the lane's jobs, or returns false when memory runs out. With `reserves` it tells the
  // budget of the heap that each batch needs.
  bool work_through(Lane& lane, bool reserves, const Finish& finish) const;
  // Gives each thread a lane. Returns the jobs that are left because memory ran out.
  [[nodiscard]] Jobs run_side_by_side(const Jobs& jobs, const Finish& finish) const;
  void run_one_lane(Jobs jobs, const Finish& finish);

  std::vector<Member> members_;  // Those of the current run.
  std::uint64_t result_bytes_ = 0;
  SpecialIds specials_;
  BatchLimit batch_;
  const MemoryBudget& budget_;
  std::uint64_t least_host_bytes_;
  std::size_t threads_;
  bool averages_probabilities_;
  std::size_t fitting_tokens_ = SIZE_MAX;  // Lowered by each batch that did not fit.
  // After the threads' batches did not fit, so many runs use one batch. Each failure in a row
  // doubles the pause.
  std::size_t runs_to_pause_ = 0;
  std::size_t next_pause_ = 1;
};

// A generous estimate of the memory that searching for one sentence of so many tokens takes with
// this model, with its results.
std::uint64_t search_bytes(const ModelSpec& model, std::size_t vocabulary,
                           const SearchOptions& search, std::size_t source_tokens);

}  // namespace onmt
