#include "onmt/serve/models/scheduler.h"

#include <ATen/Parallel.h>
#include <omp.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "onmt/log/units.h"

namespace onmt {

struct Scheduler::Lane {
  Tickets& queue;
  EngineStream stream;
  // The encoder is slow on a sentence or two, so places are filled so many at a time.
  std::size_t fewest_places = 1;
  std::vector<std::shared_ptr<Ticket>> served;  // All that may have items in the stream.

  [[nodiscard]] bool has_work() const { return !queue.empty() || !stream.is_idle(); }
};

Scheduler::Scheduler(std::span<const std::unique_ptr<Engine>> engines, int threads,
                     std::size_t places, std::optional<AlignmentOptions> alignment)
    : threads_(threads), places_(places), alignment_(alignment) {
  for (const auto& engine : engines) workers_.emplace_back([this, &engine] { work(*engine); });
}

Scheduler::~Scheduler() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  arrived_.notify_all();
}

void Scheduler::wait_for(const std::shared_ptr<Ticket>& ticket, const Caller& caller) {
  constexpr std::chrono::milliseconds kBetweenChecks(50);
  if (ticket->unfinished == 0) return;
  caller.check();
  std::unique_lock lock(mutex_);
  (caller.is_long ? long_ : short_).push_back(ticket);
  arrived_.notify_all();
  try {
    while (!ticket->done.wait_for(lock, kBetweenChecks,
                                  [&] { return ticket->unfinished == 0 || ticket->failure; }))
      caller.check();
    if (ticket->failure) std::rethrow_exception(ticket->failure);
  } catch (...) {
    ticket->is_cancelled = true;
    std::erase(caller.is_long ? long_ : short_, ticket);
    throw;
  }
}

std::vector<Response> Scheduler::translate(std::vector<Request> requests, const Caller& caller) {
  const auto ticket = std::make_shared<Ticket>();
  ticket->unfinished = requests.size();
  ticket->responses.resize(requests.size());
  ticket->order.resize(requests.size());
  std::iota(ticket->order.begin(), ticket->order.end(), 0);
  // The longest go first, so that a batch does not end on a few of them.
  std::ranges::stable_sort(ticket->order, std::greater(),
                           [&](std::size_t index) { return requests[index].text.size(); });
  ticket->requests = std::move(requests);
  wait_for(ticket, caller);
  return std::move(ticket->responses);
}

std::vector<WordAttention> Scheduler::attend(std::span<const BothSides<WordedText>> pairs,
                                             const Caller& caller) {
  const auto ticket = std::make_shared<Ticket>();
  ticket->unfinished = pairs.size();
  ticket->attention.resize(pairs.size());
  ticket->pairs.assign(pairs.begin(), pairs.end());
  wait_for(ticket, caller);
  return std::move(ticket->attention);
}

std::vector<Scheduler::Share> Scheduler::take_shares(Lane& lane) {
  // Aligning holds up the searches, so it is done in small portions.
  constexpr std::size_t kPairsAtOnce = 8;
  std::vector<Share> shares;
  std::size_t places = lane.stream.free_places();
  if (places < lane.fewest_places) return shares;
  while (places > 0 && !lane.queue.empty()) {
    const std::shared_ptr<Ticket> ticket = std::move(lane.queue.front());
    lane.queue.pop_front();
    const std::size_t size = ticket->pairs.size() + ticket->requests.size();
    const std::size_t count =
        ticket->pairs.empty() ? 1 : std::min(kPairsAtOnce, size - ticket->taken);
    shares.push_back({ticket, ticket->taken, count});
    ticket->taken += count;
    places = ticket->pairs.empty() ? places - 1 : 0;
    if (ticket->taken < size) lane.queue.push_back(ticket);
  }
  return shares;
}

void Scheduler::run(Lane& lane, std::span<const Share> shares, WordAligner& aligner) {
  for (const auto& [ticket, first, count] : shares) {
    if (ticket->pairs.empty()) {
      const std::size_t index = ticket->order[first];
      const auto answer = [this, ticket, index](Response response) {
        const std::scoped_lock lock(mutex_);
        ticket->responses[index] = std::move(response);
        if (--ticket->unfinished == 0) ticket->done.notify_one();
      };
      lane.stream.add(
          {std::move(ticket->requests[index]), answer, [ticket] { return !ticket->is_cancelled; }});
      continue;
    }
    std::vector<WordAttention> attention =
        aligner.attend(std::span(ticket->pairs).subspan(first, count));
    const std::scoped_lock lock(mutex_);
    std::ranges::move(attention, std::span(ticket->attention).subspan(first).begin());
    ticket->unfinished -= count;
    ticket->done.notify_one();
  }
  lane.stream.step();
}

void Scheduler::work(Engine& engine) {
  // Short requests may run for four times as long as the last long step took, and for this long.
  constexpr double kLeastTurnSeconds = 0.05;
  // LibTorch's own setting is for the whole process, and takes effect in a thread on first use.
  at::get_num_threads();
  omp_set_num_threads(threads_);
  WordAligner aligner = engine.word_aligner(alignment_);
  Lane of_short{.queue = short_, .stream = {engine, places_}};
  Lane of_long{.queue = long_,
               .stream = {engine, places_},
               .fewest_places = std::max<std::size_t>(places_ / 4, 1)};
  double turn_left = kLeastTurnSeconds;
  std::unique_lock lock(mutex_);
  while (true) {
    arrived_.wait(lock, [&] { return is_stopping_ || of_short.has_work() || of_long.has_work(); });
    if (is_stopping_) return;
    const bool is_short = of_short.has_work() && (turn_left > 0 || !of_long.has_work());
    const bool is_contested = of_long.has_work();
    Lane& lane = is_short ? of_short : of_long;
    const std::vector<Share> shares = take_shares(lane);
    for (const Share& share : shares) {
      if (std::ranges::count(lane.served, share.ticket) == 0) lane.served.push_back(share.ticket);
    }
    lock.unlock();
    const Stopwatch watch;
    std::exception_ptr failure;
    try {
      run(lane, shares, aligner);
    } catch (const std::exception&) {
      failure = std::current_exception();
      lane.stream.clear();
    }
    if (!is_short) turn_left = std::max(4 * watch.seconds(), kLeastTurnSeconds);
    if (is_short && is_contested) turn_left -= watch.seconds();
    lock.lock();
    std::erase_if(lane.served, [&](const std::shared_ptr<Ticket>& ticket) {
      if (failure && ticket->unfinished > 0) {
        ticket->failure = failure;
        ticket->done.notify_one();
      }
      return lane.stream.is_idle() || ticket->unfinished == 0 || ticket->is_cancelled;
    });
  }
}

}  // namespace onmt
