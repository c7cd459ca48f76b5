#pragma once

#include <exception>

namespace onmt {

// From now on SIGINT, SIGTERM and SIGUSR1 only ask for a stop. A repeat cannot spoil the save.
void catch_stop_signals();

// As if the signal had come; for when another rank has received it.
void ask_to_stop(int signal);

// The signal that asked for a stop, or 0.
int stop_signal();

class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "stopped by a signal"; }
};

// Throws Interrupted if a stop was asked for. Long work that may be thrown away calls it often.
void throw_if_stopping();

}  // namespace onmt
