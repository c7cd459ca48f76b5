#pragma once

#include <array>
#include <csignal>
#include <exception>

// What long-running work must attend to. It gives signs of life, by which other ranks tell a slow
// process from one that hangs, and it checks whether a signal has asked for a stop. Any thread may
// call these functions.
namespace onmt {

// Long computations call this often.
void note_progress();

// Whether note_progress was called since the last call of this function, or a LongWork exists.
bool take_progress();

// While one lives, the process counts as making progress. It covers work of unknown length that
// cannot call note_progress, such as preprocessing or a save.
class LongWork {
 public:
  LongWork();
  LongWork(const LongWork&) = delete;
  LongWork& operator=(const LongWork&) = delete;
  ~LongWork();
};

// From now on, SIGINT, SIGTERM and SIGUSR1 only ask for a stop, so a second signal cannot interrupt
// the final save.
void catch_stop_signals();

// The same only while one lives.
class StopSignalScope {
 public:
  StopSignalScope();
  StopSignalScope(const StopSignalScope&) = delete;
  StopSignalScope& operator=(const StopSignalScope&) = delete;
  ~StopSignalScope();

 private:
  std::array<struct sigaction, 3> earlier_{};
};

// Acts as if the signal had come. It is for a signal that another rank has received.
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
