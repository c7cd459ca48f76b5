#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "data/base/errors.h"
#include "onmt/runtime/distributed/network.h"

// Notices a rank that has failed or hangs, so that a run never waits forever.
namespace onmt {

// A thread that ends all ranks when one fails or hangs. Rank 0 exchanges signs of life with every
// other rank, but each sends them only while its work makes progress (see long_work.h). Rank 0
// learns of every failure and prints the one message, unless it is the silent rank itself. Ranks
// owns it, and calls it from the training thread.
class Watchdog {
 public:
  using Clock = std::chrono::steady_clock;

  // `hosts` names each rank's machine. A rank that is silent for `patience` counts as failed.
  Watchdog(network::Membership self, std::vector<std::string> hosts, Clock::duration patience);

  // From now on, rank 0 does not end at once on another's failure: it interrupts its work, and
  // waits for end() as long as that work makes progress.
  void leave_time_to_save() { leaves_time_ = self_.rank == 0; }
  [[nodiscard]] std::optional<Failure> failure() const;

  // Ends all ranks. A failure that is known already comes first.
  [[noreturn]] void end(const Failure& failure);
  // Waits to be ended by rank 0, after a failure that rank 0 knows of.
  [[noreturn]] static void await_end();

  // Returns once every rank has called it.
  void finish();

 private:
  struct Peer {
    std::size_t rank = 0;
    Clock::time_point heard;
    bool has_finished = false;
  };

  void watch(const std::stop_token& stop);
  void listen();
  void send_to_peers(const std::string& text) const;
  void note(const Failure& failure);
  // Returns true when nothing more will be sent or received.
  bool take_leave();
  [[noreturn]] void abort_all();
  [[nodiscard]] std::string name_of(std::size_t rank) const;

  network::Membership self_;
  std::vector<std::string> hosts_;
  Clock::duration patience_;
  std::vector<Peer> peers_;
  bool has_taken_leave_ = false;
  std::atomic<bool> leaves_time_{false};
  std::atomic<bool> is_finishing_{false};
  mutable std::mutex mutex_;
  std::optional<Failure> failure_;
  std::jthread thread_;  // Last, so that it starts after the rest and ends before it.
};

}  // namespace onmt
