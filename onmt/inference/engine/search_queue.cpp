#include "onmt/inference/engine/search_queue.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "onmt/model/output_shortlist.h"
#include "onmt/model/transformer/transformer.h"
#include "onmt/runtime/memory_budget.h"
#include "onmt/runtime/system_resources.h"
#include "onmt/runtime/threads.h"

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

SearchQueue::SearchQueue(SpecialIds specials, BatchLimit batch, const MemoryBudget& budget,
                         std::size_t threads, bool averages_probabilities)
    : specials_(specials),
      batch_(batch),
      budget_(budget),
      least_host_bytes_(resident_other_bytes() + compute_overhead_bytes()),
      threads_(threads),
      averages_probabilities_(averages_probabilities) {}

std::uint64_t SearchQueue::host_bytes() const {
  // Most of the overhead is resident after the first pass, and must not count twice.
  return std::max(least_host_bytes_, resident_other_bytes() + (compute_overhead_bytes() / 3));
}

std::span<const SearchJob* const> SearchQueue::admit(Lane& lane) const {
  Jobs& waiting = lane.waiting;
  Jobs& live = lane.live;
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
  lane.is_shared = live.size() > 1 || (before > 0 && lane.is_shared);
  return std::span(live).subspan(before);
}

// An upper bound for a job's tree of hypotheses, its attention and its lists of cached rows, all in
// vectors that may have doubled.
std::uint64_t SearchQueue::heap_bytes(const SearchJob& job) const {
  const std::size_t free = job.is_only_scored ? 1 : length_limit(*job.options, job.source.size());
  const std::size_t attention = members_[0].views.size() * job.source.size() * sizeof(float);
  const std::size_t beam = job.is_only_scored ? 1 : job.options->beam_size;
  // Each row of a language model lists the prompt's, and reading the prompt lists many more.
  const std::size_t listed =
      members_[0].model->spec().is_language_model()
          ? 16 * job.source.size() * (beam + std::min(job.source.size(), kPromptRows))
          : 0;
  const std::size_t candidates = is_wide_beam(*job.options) ? 8 : job.options->beam_size;
  const std::size_t row =
      ((job.forced.size() + free) * (48 + attention)) + (candidates * sizeof(ops::ScoredToken));
  const OutputShortlist* shortlist = members_[0].model->shortlist();
  const std::size_t candidates_listed =
      shortlist == nullptr ? 0 : shortlist->tokens->most_candidates(job.source) * sizeof(TokenId);
  return listed + candidates_listed + (2 * beam * row);
}

bool SearchQueue::work_through(Lane& lane, bool reserves, const Finish& finish) const {
  lane.live.reserve(lane.waiting.size());
  std::unique_ptr<ModelDecoder> model;
  std::unique_ptr<Search> search;
  const auto step = [&] {
    const bool admits = lane.live.empty() || model->takes_sentences_midway();
    const auto added = admits ? admit(lane) : std::span<const SearchJob* const>();
    if (added.empty()) return search->step();
    if (reserves) {
      std::uint64_t heap = host_bytes() + result_bytes_;
      for (const SearchJob* job : lane.live) heap += heap_bytes(*job);
      budget_.reserve(heap);
    }
    if (added.size() == lane.live.size()) {
      // Whether a job fits alone must not depend on what earlier ones have left in the cache.
      model = std::make_unique<ModelDecoder>(members_, averages_probabilities_);
      search = std::make_unique<Search>(*model, specials_);
    }
    search->add(added);
    return search->step();
  };
  while (!lane.waiting.empty() || !lane.live.empty()) {
    std::vector<SearchResult> results;
    if (!fits_in_memory([&] { results = step(); })) return false;
    for (SearchResult& result : results) {
      std::erase(lane.live, result.job);
      finish(std::move(result));
    }
  }
  return true;
}

SearchQueue::Jobs SearchQueue::run_side_by_side(const Jobs& jobs, const Finish& finish) const {
  std::vector<Lane> lanes(threads_);
  // Dealt out in turn, so that the lanes have equal work.
  for (std::size_t index = 0; index < jobs.size(); ++index)
    lanes[index % threads_].waiting.push_back(jobs[index]);
  std::uint64_t heap = host_bytes() + result_bytes_;
  const std::size_t most_live =
      batch_.unit == BatchUnit::sentences ? threads_ * batch_.size : jobs.size();
  for (const SearchJob* job : std::span(jobs).last(std::min(most_live, jobs.size())))
    heap += heap_bytes(*job);
  budget_.reserve(heap);
  std::mutex finishing;
  parallel_for(lanes.size(), 1, [&](std::size_t begin, std::size_t end) {
    for (Lane& lane : std::span(lanes).subspan(begin, end - begin)) {
      work_through(lane, /*reserves=*/false, [&](SearchResult result) {
        const std::scoped_lock lock(finishing);
        finish(std::move(result));
      });
    }
  });
  Jobs left;
  for (const Lane& lane : lanes) {
    left.insert(left.end(), lane.waiting.begin(), lane.waiting.end());
    left.insert(left.end(), lane.live.begin(), lane.live.end());
  }
  std::ranges::stable_sort(left, {}, tokens_of);
  return left;
}

void SearchQueue::run_one_lane(Jobs jobs, const Finish& finish) {
  Lane lane{.waiting = std::move(jobs)};
  const SearchJob* failed_alone = nullptr;  // It gets one more try, with the heap trimmed.
  while (!work_through(lane, /*reserves=*/true, finish)) {
    trim_heap();
    if (lane.is_shared) fitting_tokens_ = std::min(fitting_tokens_, total_tokens(lane.live)) / 2;
    if (!lane.is_shared && std::exchange(failed_alone, lane.live[0]) == lane.live[0]) {
      finish({.job = failed_alone});
    } else {
      lane.waiting.insert(lane.waiting.end(), lane.live.rbegin(), lane.live.rend());
    }
    lane.live.clear();
  }
}

void SearchQueue::run(std::vector<Member> members, std::span<const SearchJob> jobs,
                      std::uint64_t result_bytes, const Done& done) {
  members_ = std::move(members);
  result_bytes_ = result_bytes;
  // With fewer jobs, a thread would read all weights for next to no rows.
  constexpr std::size_t kFewestInLane = 16;
  const Finish finish = [&](SearchResult result) {
    done(static_cast<std::size_t>(result.job - jobs.data()), std::move(result.hypotheses));
  };
  Jobs waiting;
  for (const SearchJob& job : jobs) waiting.push_back(&job);
  // The longest go first, so that a batch does not end on a few of them.
  std::ranges::stable_sort(waiting, {}, tokens_of);
  if (runs_to_pause_ > 0) {
    --runs_to_pause_;
  } else if (threads_ > 1 && jobs.size() >= kFewestInLane * threads_) {
    waiting = run_side_by_side(waiting, finish);
    // One batch for all threads takes less memory.
    runs_to_pause_ = waiting.empty() ? 0 : next_pause_;
    next_pause_ = std::clamp<std::size_t>(2 * runs_to_pause_, 1, 64);
  }
  // What did not fit may have been one long line, or a passing shortage.
  fitting_tokens_ = fitting_tokens_ > SIZE_MAX / 2 ? SIZE_MAX : (2 * fitting_tokens_) + 1;
  run_one_lane(std::move(waiting), finish);
}

std::uint64_t search_bytes(const ModelSpec& model, std::size_t vocabulary,
                           const SearchOptions& search, std::size_t source_tokens) {
  const auto width = static_cast<std::uint64_t>(
      model.rnn ? model.hidden_size : std::max(model.hidden_size, model.attention_width()));
  const std::uint64_t source = source_tokens;
  const std::uint64_t beam = search.beam_size;
  const std::uint64_t length = length_limit(search, source_tokens);
  const std::uint64_t per_row =
      (16 * width) + (model.rnn ? 0 : 2 * static_cast<std::uint64_t>(model.feed_forward.width));
  // The cache's tables grow by half, and one of them exists twice while it does.
  const std::uint64_t kept = model.rnn
                                 ? 3 * beam * source * width
                                 : 3 * width / static_cast<std::uint64_t>(model.heads_per_key()) *
                                       (static_cast<std::uint64_t>(model.decoder_layers) + 1) *
                                       (source + (beam * length));
  const std::uint64_t read_at_once =
      model.is_language_model() ? std::min<std::uint64_t>(source, kPromptRows) : source;
  const std::uint64_t floats = kept + ((read_at_once + beam) * per_row) + (3 * beam * vocabulary);
  const std::uint64_t tree = 2 * beam * length * (48 + (source * sizeof(float)));
  const std::uint64_t results = 256 * (source + (search.wanted_hypotheses() * length));
  // An engine gives results at most half of what is left.
  return results + std::max((floats * sizeof(float)) + tree, results);
}

}  // namespace onmt
