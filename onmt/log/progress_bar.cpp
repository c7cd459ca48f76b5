#include "onmt/log/progress_bar.h"

#include <fmt/format.h>

#include <cmath>

#include "onmt/log/log.h"

namespace onmt {
namespace {

std::string format_duration(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace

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

}  // namespace onmt
