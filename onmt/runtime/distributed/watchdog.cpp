#include "onmt/runtime/distributed/watchdog.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "onmt/log/log.h"
#include "onmt/runtime/long_work.h"

namespace onmt {
namespace {

constexpr std::chrono::milliseconds kTick(50);
constexpr int kSignsPerPatience = 20;

// A message's first byte. A failure goes on with its status, as one digit, and its text.
constexpr char kAlive = 'a';
constexpr char kFinished = 'f';
constexpr char kFailed = 'x';

}  // namespace

Watchdog::Watchdog(network::Membership self, std::vector<std::string> hosts,
                   Clock::duration patience)
    : self_(self), hosts_(std::move(hosts)), patience_(patience) {
  for (std::size_t rank = 0; rank < self.count; ++rank) {
    if ((rank == 0) != (self.rank == 0)) peers_.push_back({.rank = rank, .heard = Clock::now()});
  }
  thread_ = std::jthread([this](const std::stop_token& stop) {
    try {
      watch(stop);
    } catch (const std::exception&) {
      note(current_failure());
      abort_all();
    }
  });
}

std::string Watchdog::name_of(std::size_t rank) const {
  return fmt::format("rank {} on {}", rank, hosts_[rank]);
}

std::optional<Failure> Watchdog::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Watchdog::note(const Failure& failure) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = failure;
  ask_to_stop(SIGTERM);
}

void Watchdog::send_to_peers(const std::string& text) const {
  for (const Peer& peer : peers_) network::send(peer.rank, text);
}

void Watchdog::listen() {
  while (const auto message = network::receive()) {
    Peer& peer = peers_[self_.rank == 0 ? message->sender - 1 : 0];
    const std::string& text = message->text;
    peer.heard = Clock::now();
    if (text[0] == kFinished) peer.has_finished = true;
    if (text[0] != kFailed) continue;
    note({.status = text[1] - '0',
          .message = fmt::format("{}: {}", name_of(peer.rank), text.substr(2))});
  }
  for (const Peer& peer : peers_) {
    if (peer.has_finished || Clock::now() - peer.heard < patience_) continue;
    note({.message =
              fmt::format("{} has died or hangs: it has made no progress for {:.0f} s. Run "
                          "the command again to continue; if it is only slow, raise timeout",
                          name_of(peer.rank), std::chrono::duration<double>(patience_).count())});
  }
}

bool Watchdog::take_leave() {
  const bool are_peers_done = std::ranges::all_of(peers_, &Peer::has_finished);
  // Rank 0 goes last, so that it is there to hear of a failure.
  if (!has_taken_leave_ && (self_.rank != 0 || are_peers_done)) {
    send_to_peers({kFinished});
    has_taken_leave_ = true;
  }
  return has_taken_leave_ && are_peers_done;
}

void Watchdog::watch(const std::stop_token& stop) {
  Clock::time_point progressed = Clock::now();
  Clock::time_point told = progressed;
  for (Clock::time_point ticked = progressed; !stop.stop_requested();
       std::this_thread::sleep_for(kTick)) {
    const Clock::time_point now = Clock::now();
    // If this process was suspended, the whole job may have been.
    if (now - std::exchange(ticked, now) > patience_ / 2) {
      for (Peer& peer : peers_) peer.heard = now;
    }
    if (take_progress() || is_finishing_) progressed = now;
    if (!has_taken_leave_ && progressed - told > patience_ / kSignsPerPatience) {
      send_to_peers({kAlive});
      told = now;
    }
    listen();
    if (failure()) {
      if (!leaves_time_ || is_finishing_ || now - progressed > patience_) abort_all();
    } else if (is_finishing_ && take_leave()) {
      return;
    }
  }
}

void Watchdog::abort_all() {
  // Held for good, so that the other thread does not repeat the message.
  const std::scoped_lock lock(mutex_);
  const Failure failure = failure_.value_or(Failure{});
  log::error(failure.message);
  network::abort(failure.status);
}

void Watchdog::end(const Failure& failure) {
  try {
    if (self_.rank != 0) {
      send_to_peers(fmt::format("{}{}{}", kFailed, failure.status, failure.message));
      await_end();
    }
  } catch (const std::exception&) {
    log::own_warning("Rank 0 is out of reach");
  }
  note(failure);
  abort_all();
}

void Watchdog::await_end() {
  const LongWork waiting;
  while (true) std::this_thread::sleep_for(kTick);
}

void Watchdog::finish() {
  is_finishing_ = true;
  thread_.join();
}

}  // namespace onmt
