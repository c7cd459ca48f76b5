#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Draws line charts as SVG, with the parts that they need: round axes, and lines of bounded size.
namespace onmt {

// Beyond this size, an axis's arithmetic could overflow.
inline constexpr double kMaxAxisValue = 1e100;

struct Tick {
  double value = 0;
  std::string label;
};

// A linear scale that runs from one round number to another.
class Axis {
 public:
  // Covers `low` to `high`, which may be equal, with ticks at least `min_spacing` apart. It reaches
  // below zero only if `low` does.
  Axis(double low, double high, double min_spacing = 0);

  // Two to eight ticks in ascending order, spaced by 1, 2 or 5 times a power of ten.
  [[nodiscard]] const std::vector<Tick>& ticks() const { return ticks_; }

  // The value's position along the axis: 0 at the first tick and 1 at the last.
  [[nodiscard]] double share(double value) const;

 private:
  std::vector<Tick> ticks_;
};

struct Point {
  double x = 0;
  double y = 0;

  bool operator==(const Point&) const = default;
};

// Summarises any number of points in bounded memory. It keeps the first point and the last, and the
// lowest and the highest of each run of neighbours, so that no spike is lost. Runs double in length
// as needed.
class ThinnedLine {
 public:
  static constexpr std::size_t kMaxRuns = 512;

  // Points must be added in the order of x.
  void add(Point point);

  // At most 2 * kMaxRuns + 2, in the order of x.
  [[nodiscard]] std::vector<Point> points() const;

 private:
  struct Run {
    Point lowest;
    Point highest;

    void join(const Run& other);
  };

  void double_run_length();

  std::vector<Run> runs_;
  std::size_t run_length_ = 1;
  std::size_t count_ = 0;
  Point first_;
  Point last_;
};

// From Okabe and Ito's palette, which colour-blind readers can tell apart.
enum class Colour : std::uint8_t { blue, vermilion, green, purple, orange, sky, black };

enum class Stroke : std::uint8_t { solid, dashed, dotted };

struct Series {
  std::string name;
  Colour colour = Colour::blue;
  std::vector<Point> points;  // x is the step. No coordinate's size is above kMaxAxisValue.
  Stroke stroke = Stroke::solid;
};

// A vertical line at a step, which the legend names.
struct StepMark {
  std::string name;
  double step = 0;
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
  std::optional<StepMark> mark;
};

// All panels share one range of steps. Texts may hold any bytes.
struct Chart {
  std::string title;
  std::vector<std::vector<Panel>> rows;
};

// A self-contained SVG document.
std::string draw_chart(const Chart& chart);

}  // namespace onmt
