#include "onmt/log/progress_bar.h"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <new>

#include "onmt/log/log.h"
#include "onmt/log/units.h"

namespace onmt {

std::string format_progress(double seconds_spent, std::optional<double> seconds_left,
                            std::string_view detail) {
  if (!seconds_left) return std::string(detail);
  constexpr int kWidth = 20;
  const double done = *seconds_left > 0 ? seconds_spent / (seconds_spent + *seconds_left) : 1.0;
  return fmt::format("[{:<{}}] {:3.0f}% {}, {} left",
                     std::string(static_cast<std::size_t>(done * kWidth), '='), kWidth, 100 * done,
                     detail, format_duration(*seconds_left));
}

ProgressBar::~ProgressBar() {
  log::set_status("");
}

void ProgressBar::update(std::optional<double> seconds_left, std::string_view detail) {
  const double now = age_.seconds();
  if (now < next_draw_s_) return;
  next_draw_s_ = now + 0.2;
  log::set_status(format_progress(now, seconds_left, detail));
}

void TaskProgress::update(double share_done, std::uint64_t pairs) {
  const double spent = bar_.seconds_spent();
  std::optional<double> left;
  if (share_done > 0) left = spent * (1 - share_done) / share_done;
  const std::string detail = fmt::format("{}: {} pairs", log::printable(task_), pairs);
  bar_.update(left, detail);
  if (spent < next_line_s_) return;
  next_line_s_ = spent + kSecondsBetweenLines;
  log::info("{}", format_progress(spent, left, detail));
}

Heartbeat::Heartbeat(double seconds)
    : thread_([seconds](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any pause;
        const std::chrono::duration<double> interval(seconds / 8);
        while (!pause.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
          try {
            log::write_if_silent(seconds);
          } catch (const std::bad_alloc&) {
            // The thread that has taken the memory reports the shortage.
            continue;
          }
        }
      }) {}

}  // namespace onmt
