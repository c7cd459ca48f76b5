#include "onmt/inference/engine/engine_stream.h"

#include <algorithm>

namespace onmt {

void EngineStream::add(Item item) {
  Engine::Work work = engine_.plan(item.request, UINT64_MAX);
  const std::size_t parts = work.jobs.size();
  if (parts == 0) {
    item.answer(engine_.complete(work, 0, 0, *item.request.search));
    return;
  }
  const auto open = open_.insert(open_.end(), {std::move(item), std::move(work), parts});
  for (std::size_t index = 0; index < parts; ++index) waiting_.push_back({open, index});
}

void EngineStream::drop_unwanted() {
  for (auto open = open_.begin(); open != open_.end();) {
    if (open->item.is_wanted()) {
      ++open;
      continue;
    }
    const auto is_own = [&](const Part& part) { return part.open == open; };
    for (const Part& part : live_) {
      if (is_own(part)) search_->remove(*part.job());
    }
    std::erase_if(live_, is_own);
    std::erase_if(waiting_, is_own);
    open = open_.erase(open);
  }
}

std::vector<SearchResult> EngineStream::admit_and_step() {
  const auto needs_coverage = [](const Part& part) {
    return part.job()->options->coverage_penalty != CoveragePenalty::none;
  };
  std::vector<const SearchJob*> jobs;
  const bool is_new = live_.empty();
  if (is_new) has_coverage_ = needs_coverage(waiting_.front());
  while (!waiting_.empty() && live_.size() < fitting_ &&
         (is_new || decoder_->takes_sentences_midway()) &&
         (has_coverage_ || !needs_coverage(waiting_.front()))) {
    jobs.push_back(live_.emplace_back(waiting_.front()).job());
    waiting_.pop_front();
  }
  if (is_new) {
    decoder_ = std::make_unique<ModelDecoder>(engine_.members(has_coverage_),
                                              engine_.queue_.averages_probabilities());
    search_ = std::make_unique<Search>(*decoder_, engine_.vocabularies_.target.specials());
  }
  if (!jobs.empty()) search_->add(jobs);
  return search_->step();
}

void EngineStream::finish(const Part& part, std::vector<Hypothesis> hypotheses) {
  auto& [item, work, unfinished] = *part.open;
  engine_.take_result(work, part.index, std::move(hypotheses), item.request, UINT64_MAX);
  if (--unfinished > 0) return;
  item.answer(engine_.complete(work, 0, 0, *item.request.search));
  open_.erase(part.open);
}

void EngineStream::step() {
  drop_unwanted();
  std::vector<SearchResult> results;
  if (!is_idle() && !fits_in_memory([&] { results = admit_and_step(); })) {
    search_.reset();
    decoder_.reset();
    if (fitting_ == 1 && !live_.empty()) {
      finish(live_[0], {});
    } else {
      waiting_.insert(waiting_.begin(), live_.begin(), live_.end());
    }
    fitting_ = std::max<std::size_t>(live_.size() / 2, 1);
    live_.clear();
  }
  for (SearchResult& result : results) {
    const auto found = std::ranges::find(live_, result.job, &Part::job);
    const Part part = *found;
    live_.erase(found);
    finish(part, std::move(result.hypotheses));
  }
  // Under a steady load the stream is never idle, and the shortage may have passed.
  if (!results.empty()) fitting_ = std::min(fitting_ + 1, places_);
  if (is_idle()) clear();
}

void EngineStream::clear() {
  search_.reset();
  decoder_.reset();
  live_.clear();
  waiting_.clear();
  open_.clear();
  fitting_ = places_;
}

}  // namespace onmt
