#include "onmt/decode/search_queue.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "onmt/device/out_of_memory.h"
#include "onmt/device/system_memory.h"

namespace onmt {
namespace {

std::size_t tokens_of(const SearchJob* job) {
  return job->source.size() + job->forced.size();
}

std::size_t total_tokens(std::span<const SearchJob* const> jobs) {
  std::size_t tokens = 0;
  for (const SearchJob* job : jobs) tokens += tokens_of(job);
  return tokens;
}

}  // namespace

SearchQueue::SearchQueue(std::vector<Member> members, SearchOptions options, SpecialIds specials,
                         BatchLimit batch, const MemoryBudget& budget)
    : members_(std::move(members)),
      options_(std::move(options)),
      specials_(specials),
      batch_(batch),
      budget_(budget),
      least_host_bytes_(resident_other_bytes() + compute_overhead_bytes()) {}

std::uint64_t SearchQueue::host_bytes() const {
  // Most of the overhead is resident after the first pass, and must not count twice.
  return std::max(least_host_bytes_, resident_other_bytes() + (compute_overhead_bytes() / 3));
}

std::span<const SearchJob* const> SearchQueue::admit(Jobs& waiting, Jobs& live) const {
  const std::size_t before = live.size();
  const auto cost = [&](const SearchJob* job) {
    return batch_.unit == BatchUnit::sentences ? 1 : job->source.size();
  };
  std::size_t used = 0;
  for (const SearchJob* job : live) used += cost(job);
  std::size_t tokens = total_tokens(live);
  // The encoder is slow on a sentence or two, so places are filled several at a time.
  if (4 * used > 3 * batch_.size || tokens > fitting_tokens_ / 4 * 3) return {};
  for (; !waiting.empty(); waiting.pop_back()) {
    used += cost(waiting.back());
    tokens += tokens_of(waiting.back());
    if (!live.empty() && (used > batch_.size || tokens > fitting_tokens_)) break;
    live.push_back(waiting.back());
  }
  return std::span(live).subspan(before);
}

// At most: its tree, its attention and its lists of cached rows, in vectors that may have doubled.
std::uint64_t SearchQueue::heap_bytes(const SearchJob& job) const {
  const std::size_t free = job.is_only_scored ? 1 : length_limit(options_, job.source.size());
  const std::size_t attention = members_[0].views.size() * job.source.size() * sizeof(float);
  const std::size_t beam = job.is_only_scored ? 1 : options_.beam_size;
  return 2 * beam *
         (((job.forced.size() + free) * (48 + attention)) +
          (options_.beam_size * sizeof(ops::ScoredToken)));
}

void SearchQueue::run(std::span<const SearchJob> jobs, const Done& done) {
  const auto index_of = [&](const SearchJob* job) {
    return static_cast<std::size_t>(job - jobs.data());
  };
  // What did not fit may have been one long line, or a passing shortage.
  fitting_tokens_ = fitting_tokens_ > SIZE_MAX / 2 ? SIZE_MAX : (2 * fitting_tokens_) + 1;
  Jobs waiting;
  for (const SearchJob& job : jobs) waiting.push_back(&job);
  // The longest go first, so that the batch does not end on a few of them.
  std::ranges::stable_sort(waiting, {}, tokens_of);
  Jobs live;
  live.reserve(jobs.size());
  std::unique_ptr<ModelDecoder> model;
  std::unique_ptr<Search> search;
  const auto step = [&] {
    const auto added = live.empty() || model->takes_sentences_midway()
                           ? admit(waiting, live)
                           : std::span<const SearchJob* const>();
    if (!added.empty()) {
      std::uint64_t heap = host_bytes();
      for (const SearchJob* job : live) heap += heap_bytes(*job);
      budget_.reserve(heap);
    }
    if (added.size() == live.size()) {
      // Whether a job fits alone must not depend on what earlier ones have left in the cache.
      model = std::make_unique<ModelDecoder>(members_, options_.averages_probabilities);
      search = std::make_unique<Search>(*model, options_, specials_);
    }
    if (!added.empty()) search->add(added);
    return search->step();
  };
  const SearchJob* failed_alone = nullptr;  // It gets one more try, with the heap trimmed.
  bool had_company = false;                 // In this model's cache.
  while (!waiting.empty() || !live.empty()) {
    if (live.empty()) had_company = false;
    std::vector<SearchResult> results;
    const bool fits = fits_in_memory([&] { results = step(); });
    had_company = had_company || live.size() > 1;
    for (SearchResult& result : results) {
      std::erase(live, result.job);
      done(index_of(result.job), std::move(result.hypotheses));
    }
    if (fits) continue;
    search.reset();
    model.reset();
    trim_heap();
    if (had_company) {
      fitting_tokens_ = std::min(fitting_tokens_, total_tokens(live)) / 2;
      waiting.insert(waiting.end(), live.rbegin(), live.rend());
    } else if (!live.empty() && std::exchange(failed_alone, live[0]) != live[0]) {
      waiting.push_back(live[0]);
    } else if (!live.empty()) {
      done(index_of(live[0]), {});
    }
    live.clear();
  }
}

}  // namespace onmt
