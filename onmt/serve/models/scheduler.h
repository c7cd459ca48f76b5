#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "onmt/inference/engine/engine_stream.h"

// Shares one model among the threads of many requests.
namespace onmt {

// Each worker thread has two continuous batches, one for short requests and one for long ones. The
// short ones go first, since a step of a full batch takes many times as long as one of their own,
// but the long ones get at least a fifth of the time. Requests of a kind take turns for free
// places. Any thread may call it.
class Scheduler {
 public:
  struct Caller {
    bool is_long = false;
    // Called now and then while the caller waits. If it throws, the caller's work stops.
    std::function<void()> check;
  };

  // There is a worker for each engine, and each computes with so many threads. The engines outlive
  // this object, and so do the requests' search options.
  Scheduler(std::span<const std::unique_ptr<Engine>> engines, int threads, std::size_t places,
            std::optional<AlignmentOptions> alignment);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  // No call may be under way.
  ~Scheduler();

  // These wait for all results. They throw what the model has thrown.
  std::vector<Response> translate(std::vector<Request> requests, const Caller& caller);
  std::vector<WordAttention> attend(std::span<const BothSides<WordedText>> pairs,
                                    const Caller& caller);

 private:
  // One call. It has requests or pairs.
  struct Ticket {
    std::vector<Request> requests;
    std::vector<std::size_t> order;  // In which they are taken.
    std::vector<BothSides<WordedText>> pairs;
    std::atomic<bool> is_cancelled = false;
    // The mutex guards the rest.
    std::vector<Response> responses;
    std::vector<WordAttention> attention;
    std::size_t taken = 0;
    std::size_t unfinished = 0;
    std::exception_ptr failure;
    std::condition_variable done;
  };
  using Tickets = std::deque<std::shared_ptr<Ticket>>;
  struct Lane;
  // Some of a ticket's items.
  struct Share {
    std::shared_ptr<Ticket> ticket;
    std::size_t first = 0;
    std::size_t count = 0;
  };

  void wait_for(const std::shared_ptr<Ticket>& ticket, const Caller& caller);
  void work(Engine& engine);
  // Call it with the mutex held.
  static std::vector<Share> take_shares(Lane& lane);
  void run(Lane& lane, std::span<const Share> shares, WordAligner& aligner);

  int threads_;
  std::size_t places_;
  std::optional<AlignmentOptions> alignment_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  Tickets short_;
  Tickets long_;
  bool is_stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace onmt
