#include "onmt/runtime/stop_signal.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace onmt {
namespace {

std::atomic<int> received{0};
static_assert(std::atomic<int>::is_always_lock_free, "a signal handler writes it");

}  // namespace

void catch_stop_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1}) {
    struct sigaction action{};
    action.sa_handler = ask_to_stop;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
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
