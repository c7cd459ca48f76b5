#include "onmt/log/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>

#include "data/base/text.h"
#include "data/base/unicode.h"
#include "onmt/log/log.h"

namespace onmt {
namespace {

constexpr double kMaxIntervals = 6;
// In a narrower range, relative to its values, the labels would need many digits.
constexpr double kMinRelativeRange = 0.02;
// A tolerance, so that a rounding error in a round value does not add an interval.
constexpr double kSlack = 1e-9;

double round_spacing(double at_least) {
  const double power = std::pow(10, std::floor(std::log10(at_least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= at_least * (1 - kSlack)) return factor * power;
  }
  return 10 * power;
}

// All labels of an axis take the same form; `largest` is the size of its largest value.
std::string tick_label(double value, double spacing, double largest) {
  if (value == 0) return "0";
  if (largest >= 1e9 || spacing < 1e-6 * (1 - kSlack)) {
    const double digits =
        std::floor(std::log10(std::abs(value)) + kSlack) - std::floor(std::log10(spacing) + kSlack);
    return fmt::format("{:.{}e}", value, static_cast<int>(digits));
  }
  if (largest >= 1e6) return fmt::format("{:g}M", value / 1e6);
  if (largest >= 1e4) return fmt::format("{:g}k", value / 1e3);
  const int decimals = -static_cast<int>(std::floor(std::log10(spacing) + kSlack));
  return fmt::format("{:.{}f}", value, std::max(decimals, 0));
}

// Sizes in pixels.
constexpr double kWidth = 1200;
constexpr double kHeadingHeight = 52;
constexpr double kRowHeight = 330;
constexpr double kLeftMargin = 76;  // These four lie between a panel's edge and its plot.
constexpr double kRightMargin = 28;
constexpr double kTopMargin = 58;
constexpr double kBottomMargin = 52;
constexpr double kLegendRowHeight = 16;  // The top margin holds one row.
constexpr double kLegendIndent = 28;     // From the start of an entry's line to its text.
constexpr double kLegendGap = 20;
constexpr double kDotRadius = 3;

constexpr std::size_t kMaxHeadingCharacters = 96;
constexpr std::string_view kMarkStyle = "stroke='#555' stroke-dasharray='8 3 2 3'";
constexpr std::size_t kMaxDottedPoints = 40;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Extent {
  double low = kInfinity;
  double high = -kInfinity;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  [[nodiscard]] bool empty() const { return low > high; }
};

struct Box {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;

  [[nodiscard]] double right() const { return left + width; }
  [[nodiscard]] double bottom() const { return top + height; }
};

struct Plot {
  Box box;
  Axis steps;
  Axis values;

  [[nodiscard]] double x(double step) const { return box.left + (steps.share(step) * box.width); }
  // Viewers fail on huge coordinates, and this far off the plot a line already looks vertical.
  [[nodiscard]] double y(double value) const {
    return box.bottom() - (std::min(values.share(value), 100.0) * box.height);
  }
};

std::string xml_text(std::string_view text) {
  std::string escaped = replace_all(log::printable(text), "&", "&amp;");
  escaped = replace_all(replace_all(escaped, "<", "&lt;"), ">", "&gt;");
  // Valid in UTF-8, but not in XML.
  return replace_all(replace_all(escaped, "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD");
}

// Keeps the end, which tells one run's path from another's.
std::string shortened(std::string_view title) {
  std::size_t length = count_characters(title);
  if (length <= kMaxHeadingCharacters) return std::string(title);
  for (; length >= kMaxHeadingCharacters; --length) take_character(title);
  return fmt::format("…{}", title);
}

std::string format_value(double value) {
  const bool is_whole = std::abs(value) >= 1e3 && std::abs(value) < 1e9;
  return is_whole ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
}

std::string_view colour_code(Colour colour) {
  constexpr std::array<std::string_view, 7> kCodes{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                   "#e69f00", "#56b4e9", "#000000"};
  return kCodes.at(static_cast<std::size_t>(colour));
}

std::string line_style(const Series& series) {
  constexpr std::array<std::string_view, 3> kDashes{"none", "7 3", "2 3"};
  return fmt::format("stroke='{}' stroke-dasharray='{}'", colour_code(series.colour),
                     kDashes.at(static_cast<std::size_t>(series.stroke)));
}

// An estimate, since the viewer chooses the font. From Hangul on, most characters are square.
double text_width(std::string_view text) {
  double width = 0;
  while (!text.empty()) width += take_character(text).code < 0x1100 ? 7 : 12;
  return width;
}

// Keeps the end, which has the value.
std::string fitted_label(std::string_view label, double room) {
  const std::string whole = log::printable(label);
  std::string_view rest = whole;
  double width = text_width(rest);
  if (width <= room) return std::string(rest);
  for (width += text_width("…"); width > room;) width -= text_width(take_character(rest).bytes);
  return fmt::format("…{}", rest);
}

struct LegendEntry {
  std::string style;
  std::string label;
  Point offset;  // From the legend's start.
};

// Entries run on in as many rows as they need.
std::vector<LegendEntry> lay_out_legend(const Panel& panel, double width) {
  std::vector<LegendEntry> entries;
  Point next;
  const auto add = [&](std::string style, std::string_view text) {
    std::string label = fitted_label(text, width - kLegendIndent);
    const double own_width = kLegendIndent + text_width(label);
    if (next.x + own_width > width) next = {0, next.y + kLegendRowHeight};
    entries.push_back({.style = std::move(style), .label = std::move(label), .offset = next});
    next.x += own_width + kLegendGap;
  };
  for (const Series& series : panel.series) {
    if (series.points.empty()) continue;
    add(line_style(series),
        fmt::format("{}: {}", series.name, format_value(series.points.back().y)));
  }
  if (panel.mark && !entries.empty())
    add(std::string(kMarkStyle),
        fmt::format("{}: step {:.0f}", panel.mark->name, panel.mark->step));
  return entries;
}

Axis step_axis(const Chart& chart) {
  Extent steps;
  for (const std::vector<Panel>& row : chart.rows) {
    for (const Panel& panel : row) {
      if (panel.mark) steps.include(panel.mark->step);
      for (const Series& series : panel.series) {
        for (const Point& point : series.points) steps.include(point.x);
      }
    }
  }
  if (steps.empty()) return {0, 1, 1};
  // The axis starts at zero, unless the run continued another one at a late step.
  const bool starts_late = steps.low < steps.high && steps.low > steps.high / 2;
  return {starts_late ? steps.low : std::min(steps.low, 0.0), steps.high, 1};
}

// An outlier is several times as high as nine tenths of every series.
double outlier_threshold(const Panel& panel) {
  double usual = 0;
  for (const Series& series : panel.series) {
    if (series.points.empty()) continue;
    std::vector<Point> by_value = series.points;
    std::ranges::sort(by_value, {}, &Point::y);
    usual = std::max(usual, by_value[(by_value.size() - 1) * 9 / 10].y);
  }
  return usual > 0 ? 4 * usual : kInfinity;
}

Extent values_up_to(const Panel& panel, double limit) {
  Extent values;
  for (const Series& series : panel.series) {
    for (const Point& point : series.points) {
      if (point.y <= limit) values.include(point.y);
    }
  }
  return values;
}

// The panel must have points.
Axis value_axis(const Panel& panel) {
  Extent values = values_up_to(
      panel, panel.range == ValueRange::without_outliers ? outlier_threshold(panel) : kInfinity);
  if (panel.range == ValueRange::from_zero) values.include(0);
  return {values.low, values.high};
}

std::string draw_text(double x, double y, std::string_view attributes, std::string_view text) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes,
                     xml_text(text));
}

std::string draw_line(Point from, Point to, std::string_view colour, double width) {
  return fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' stroke='{}' stroke-width='{}'/>\n",
                     from.x, from.y, to.x, to.y, colour, width);
}

std::string draw_box(const Box& box, std::string_view attributes) {
  return fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}' {}/>\n", box.left,
                     box.top, box.width, box.height, attributes);
}

std::string draw_axes(const Plot& plot) {
  constexpr std::string_view kGridColour = "#e6e6e6";
  const Box& box = plot.box;
  std::string svg;
  for (const Tick& tick : plot.steps.ticks()) {
    const double x = plot.x(tick.value);
    svg += draw_line({x, box.top}, {x, box.bottom()}, kGridColour, 1);
    svg += draw_text(x, box.bottom() + 18, "class='step' text-anchor='middle'", tick.label);
  }
  for (const Tick& tick : plot.values.ticks()) {
    const double y = plot.y(tick.value);
    svg += draw_line({box.left, y}, {box.right(), y}, kGridColour, 1);
    svg += draw_text(box.left - 8, y, "class='value' dy='4' text-anchor='end'", tick.label);
  }
  return svg + draw_text(box.left + (box.width / 2), box.bottom() + 36,
                         "text-anchor='middle' fill='#666'", "step");
}

// Dots mark all points of a short series, and the last of a long one.
std::string draw_series(const Plot& plot, const Series& series) {
  const std::string_view colour = colour_code(series.colour);
  std::string corners;
  std::string dots;
  for (const Point& point : series.points) {
    const double x = plot.x(point.x);
    const double y = plot.y(point.y);
    corners += fmt::format("{}{:.1f},{:.1f}", corners.empty() ? "" : " ", x, y);
    if (series.points.size() <= kMaxDottedPoints || &point == &series.points.back()) {
      dots += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='{}' fill='{}'/>\n", x, y, kDotRadius,
                          colour);
    }
  }
  return fmt::format(
      "<polyline points='{}' fill='none' {} stroke-width='1.5' stroke-linejoin='round'/>\n{}",
      corners, line_style(series), dots);
}

std::string draw_legend(const Panel& panel, Point start, double width) {
  std::string svg;
  for (const auto& [style, label, offset] : lay_out_legend(panel, width)) {
    const Point at{start.x + offset.x, start.y + offset.y};
    svg += fmt::format("<path class='key' d='M{:.1f} {:.1f}h22' {} stroke-width='2.5'/>\n", at.x,
                       at.y, style);
    svg += draw_text(at.x + kLegendIndent, at.y + 4, "class='legend'", label);
  }
  return svg;
}

std::string draw_mark(const Plot& plot, const StepMark& mark) {
  return fmt::format(
      "<line class='mark' x1='{0:.1f}' y1='{1:.1f}' x2='{0:.1f}' y2='{2:.1f}' {3} "
      "stroke-width='2'/>\n",
      plot.x(mark.step), plot.box.top, plot.box.bottom(), kMarkStyle);
}

// `top` is the panel's upper edge, and `box` is its plot.
std::string draw_panel(const Panel& panel, double top, const Box& box, const Axis& steps) {
  const double title_y = top + kTopMargin - 34;
  std::string svg = draw_text(box.left, title_y, "font-size='14' font-weight='bold'", panel.title);
  const std::string frame = draw_box(box, "class='frame' fill='none' stroke='#999'");
  const Extent values = values_up_to(panel, kInfinity);
  if (values.empty()) {
    return svg + frame +
           draw_text(box.left + (box.width / 2), box.top + (box.height / 2),
                     "class='note' text-anchor='middle' fill='#666'", "no values");
  }

  const Plot plot{.box = box, .steps = steps, .values = value_axis(panel)};
  svg += draw_axes(plot) + frame + draw_legend(panel, {box.left, title_y + 18}, box.width);
  std::string lines = panel.mark ? draw_mark(plot, *panel.mark) : "";
  for (const Series& series : panel.series) {
    if (!series.points.empty()) lines += draw_series(plot, series);
  }
  // A nested viewport clips the lines. It leaves room for dots on the frame.
  constexpr double kRoom = kDotRadius + 1;
  svg += fmt::format(
      "<svg x='{0}' y='{1}' width='{2}' height='{3}' viewBox='{0} {1} {2} {3}'>\n{4}</svg>\n",
      box.left - kRoom, box.top - kRoom, box.width + (2 * kRoom), box.height + (2 * kRoom), lines);
  if (plot.y(values.high) < box.top - 1) {
    svg += draw_text(box.right(), title_y, "class='note' text-anchor='end' fill='#666'",
                     fmt::format("peak off the scale: {}", format_value(values.high)));
  }
  return svg;
}

// Draws panels side by side from `top` down, and moves that below them.
std::string draw_row(const std::vector<Panel>& row, const Axis& steps, double& top) {
  const double panel_width = kWidth / static_cast<double>(row.size());
  Box box{.left = kLeftMargin,
          .width = panel_width - kLeftMargin - kRightMargin,
          .height = kRowHeight - kTopMargin - kBottomMargin};
  double more_legend = 0;
  for (const Panel& panel : row) {
    for (const LegendEntry& entry : lay_out_legend(panel, box.width))
      more_legend = std::max(more_legend, entry.offset.y);
  }
  box.top = top + kTopMargin + more_legend;
  std::string svg;
  for (const Panel& panel : row) {
    svg += fmt::format("<g>\n{}</g>\n", draw_panel(panel, top, box, steps));
    box.left += panel_width;
  }
  top += kRowHeight + more_legend;
  return svg;
}

}  // namespace

Axis::Axis(double low, double high, double min_spacing) {
  const double size = std::max(std::abs(low), std::abs(high));
  if (size < 1 / kMaxAxisValue) {
    low = 0;
    high = 1;
  } else if (const double missing = (kMinRelativeRange * size) - (high - low); missing > 0) {
    low -= missing / 2;
    high += missing / 2;
  }
  const double spacing = round_spacing(std::max((high - low) / kMaxIntervals, min_spacing));
  const auto first = static_cast<int>(std::floor((low / spacing) + kSlack));
  const int last = std::max(first + 1, static_cast<int>(std::ceil((high / spacing) - kSlack)));
  const double largest = spacing * std::max(std::abs(first), std::abs(last));
  for (int multiple = first; multiple <= last; ++multiple) {
    const double value = multiple * spacing;
    ticks_.push_back({.value = value, .label = tick_label(value, spacing, largest)});
  }
}

double Axis::share(double value) const {
  return (value - ticks_.front().value) / (ticks_.back().value - ticks_.front().value);
}

void ThinnedLine::Run::join(const Run& other) {
  if (other.lowest.y < lowest.y) lowest = other.lowest;
  if (other.highest.y > highest.y) highest = other.highest;
}

void ThinnedLine::add(Point point) {
  if (count_ == 0) first_ = point;
  last_ = point;
  if (count_ == kMaxRuns * run_length_) double_run_length();
  const Run alone{.lowest = point, .highest = point};
  if (count_ % run_length_ == 0) {
    runs_.push_back(alone);
  } else {
    runs_.back().join(alone);
  }
  ++count_;
}

void ThinnedLine::double_run_length() {
  for (std::size_t run = 0; run < kMaxRuns / 2; ++run) {
    runs_[run] = runs_[2 * run];
    runs_[run].join(runs_[(2 * run) + 1]);
  }
  runs_.resize(kMaxRuns / 2);
  run_length_ *= 2;
}

std::vector<Point> ThinnedLine::points() const {
  if (count_ == 0) return {};
  std::vector<Point> kept{first_};
  const auto keep = [&](Point point) {
    if (point != kept.back()) kept.push_back(point);
  };
  for (const Run& run : runs_) {
    const auto [earlier, later] = std::ranges::minmax(run.lowest, run.highest, {}, &Point::x);
    keep(earlier);
    keep(later);
  }
  keep(last_);
  return kept;
}

std::string draw_chart(const Chart& chart) {
  const Axis steps = step_axis(chart);
  double height = kHeadingHeight;
  std::string rows;
  for (const std::vector<Panel>& row : chart.rows) rows += draw_row(row, steps, height);

  std::string svg = fmt::format(
      "<?xml version='1.0' encoding='UTF-8'?>\n"
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='Helvetica, Arial, DejaVu Sans, sans-serif' font-size='12' fill='#222'>\n"
      "<title>{2}</title>\n",
      kWidth, height, xml_text(chart.title));
  svg += draw_box({.width = kWidth, .height = height}, "fill='#fff'");
  svg += draw_text(kLeftMargin, 34, "font-size='18' font-weight='bold'", shortened(chart.title));
  return svg + rows + "</svg>\n";
}

}  // namespace onmt
