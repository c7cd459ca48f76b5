#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "onmt/log/stopwatch.h"

namespace onmt {

// "[=====     ]  52% detail, 3m10s left". Without an estimate there is only the detail.
std::string format_progress(double seconds_spent, std::optional<double> seconds_left,
                            std::string_view detail);

// Keeps a progress line at the foot of a terminal while it lives; silent elsewhere.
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

}  // namespace onmt
