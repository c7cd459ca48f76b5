#pragma once

#include <cstddef>
#include <vector>

namespace onmt {

struct Point {
  double x = 0;
  double y = 0;

  bool operator==(const Point&) const = default;
};

// Any number of points in bounded memory. It keeps the first and the last, and the lowest and the
// highest of each run of neighbours, so that no spike is lost. Runs double in length as needed.
class ThinnedLine {
 public:
  static constexpr std::size_t kMaxRuns = 512;

  // In the order of x.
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

}  // namespace onmt
