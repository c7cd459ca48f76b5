#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "onmt/log/units.h"

// Shows how far a long task has come.
namespace onmt {

// "[=====     ]  52% detail, 3m10s left". Without an estimate there is only the detail.
std::string format_progress(double seconds_spent, std::optional<double> seconds_left,
                            std::string_view detail);

// Shows a progress line at the foot of a terminal for as long as it lives. It does nothing if
// stderr is not a terminal. One thread updates it.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  [[nodiscard]] double seconds_spent() const { return age_.seconds(); }

  // Redraws at most five times a second.
  void update(std::optional<double> seconds_left, std::string_view detail);

 private:
  Stopwatch age_;
  double next_draw_s_ = 0;
};

// Reports on one long task with a bar on a terminal, and with a log line every half minute. One
// thread updates it.
class TaskProgress {
 public:
  explicit TaskProgress(std::string task) : task_(std::move(task)) {}

  // `share_done` is 0 if it is not known.
  void update(double share_done, std::uint64_t pairs);

 private:
  static constexpr double kSecondsBetweenLines = 30;

  std::string task_;
  ProgressBar bar_;
  double next_line_s_ = kSecondsBetweenLines;
};

// While it lives, a thread of its own sees to it that the log is never silent for much longer than
// so many seconds, whatever the other threads are busy with.
class Heartbeat {
 public:
  explicit Heartbeat(double seconds = 45);

 private:
  std::jthread thread_;
};

}  // namespace onmt
