#include "onmt/runtime/long_work.h"

#include <atomic>
#include <csignal>

namespace onmt {
namespace {

std::atomic<bool> has_progressed{false};
std::atomic<int> long_works{0};

constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGUSR1};
std::atomic<int> received{0};
static_assert(std::atomic<int>::is_always_lock_free, "a signal handler writes it");

}  // namespace

void note_progress() {
  has_progressed.store(true, std::memory_order_relaxed);
}

bool take_progress() {
  return has_progressed.exchange(false) || long_works > 0;
}

LongWork::LongWork() {
  ++long_works;
}

LongWork::~LongWork() {
  --long_works;
  note_progress();
}

void catch_stop_signals() {
  for (const int signal : kStopSignals) {
    struct sigaction action{};
    action.sa_handler = ask_to_stop;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

StopSignalScope::StopSignalScope() {
  for (std::size_t at = 0; at < earlier_.size(); ++at)
    sigaction(kStopSignals.at(at), nullptr, &earlier_.at(at));
  catch_stop_signals();
}

StopSignalScope::~StopSignalScope() {
  for (std::size_t at = 0; at < earlier_.size(); ++at)
    sigaction(kStopSignals.at(at), &earlier_.at(at), nullptr);
}

void ask_to_stop(int signal) {
  received = signal;
}

int stop_signal() {
  return received;
}

void throw_if_stopping() {
  if (received != 0) throw Interrupted();
}

}  // namespace onmt
