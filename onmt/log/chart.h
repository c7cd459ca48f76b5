#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onmt/log/thinned_line.h"

namespace onmt {

// From Okabe and Ito's palette, which colour-blind readers can tell apart.
enum class Colour : std::uint8_t { blue, vermilion, green };

struct Series {
  std::string name;
  Colour colour = Colour::blue;
  std::vector<Point> points;  // x is the step. No coordinate's size is above kMaxAxisValue.
};

enum class ValueRange : std::uint8_t {
  all,
  from_zero,
  without_outliers,  // A few values far above the rest run off the top, and the highest is named.
};

struct Panel {
  std::string title;
  ValueRange range = ValueRange::all;
  std::vector<Series> series;  // Those without points are left out.
};

// All panels share one range of steps. Texts may hold any bytes.
struct Chart {
  std::string title;
  std::vector<std::vector<Panel>> rows;
};

// A self-contained SVG document.
std::string draw_chart(const Chart& chart);

}  // namespace onmt
