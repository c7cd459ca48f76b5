#include <expat.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <sstream>

#include "data/base/text.h"
#include "onmt/log/chart.h"
#include "onmt/log/metrics_file.h"
#include "tests/support/checks.h"

namespace onmt::test {
namespace {

struct Element {
  std::string name;
  std::map<std::string, std::string> attributes;
  std::string text;

  [[nodiscard]] double number(const char* key) const { return std::stod(attributes.at(key)); }
};

// In the document's order.
std::vector<Element> parse_xml(const std::string& xml) {
  std::vector<Element> elements;
  XML_Parser parser = XML_ParserCreate(nullptr);
  XML_SetUserData(parser, &elements);
  XML_SetStartElementHandler(parser, [](void* found, const char* name, const char** attribute) {
    Element& element = static_cast<std::vector<Element>*>(found)->emplace_back(name);
    for (; *attribute != nullptr; attribute += 2) element.attributes[attribute[0]] = attribute[1];
  });
  XML_SetCharacterDataHandler(parser, [](void* found, const char* text, int length) {
    const std::string_view part(text, static_cast<std::size_t>(length));
    if (part != "\n") static_cast<std::vector<Element>*>(found)->back().text += part;
  });
  const XML_Status status = XML_Parse(parser, xml.data(), static_cast<int>(xml.size()), 1);
  XML_ParserFree(parser);
  REQUIRE(status == XML_STATUS_OK);
  return elements;
}

struct DrawnPanel {
  std::vector<Element> elements;

  // By element name or class.
  [[nodiscard]] std::vector<Element> all(const std::string& kind) const {
    std::vector<Element> found;
    for (const Element& element : elements) {
      const auto label = element.attributes.find("class");
      if (element.name == kind || (label != element.attributes.end() && label->second == kind))
        found.push_back(element);
    }
    return found;
  }

  [[nodiscard]] Tokens texts(const std::string& kind) const {
    Tokens found;
    for (const Element& element : all(kind)) found.push_back(element.text);
    return found;
  }

  // What a reader would take from the labels of an axis.
  [[nodiscard]] double read_off(const std::string& axis, const char* coordinate, double at) const {
    const auto value = [](const Element& label) {
      return std::stod(label.text) * (label.text.ends_with('k') ? 1000 : 1);
    };
    const std::vector<Element> labels = all(axis);
    const Element& first = labels.at(0);
    const Element& last = labels.back();
    const double share =
        (at - first.number(coordinate)) / (last.number(coordinate) - first.number(coordinate));
    return value(first) + (share * (value(last) - value(first)));
  }

  [[nodiscard]] std::vector<Point> line(std::size_t index) const {
    std::istringstream corners(all("polyline").at(index).attributes.at("points"));
    std::vector<Point> points;
    char comma = 0;
    for (Point at; corners >> at.x >> comma >> at.y;)
      points.push_back({.x = read_off("step", "x", at.x), .y = read_off("value", "y", at.y)});
    return points;
  }
};

// Draws the file "metrics", and returns the panels by title.
std::map<std::string, DrawnPanel> draw(std::optional<std::int64_t> best_step = {}) {
  Curves("metrics").draw("curves.svg", "run", best_step);
  std::vector<DrawnPanel> panels;
  for (const Element& element : parse_xml(read_file("curves.svg"))) {
    if (element.name == "g") panels.emplace_back();
    if (!panels.empty()) panels.back().elements.push_back(element);
  }
  std::map<std::string, DrawnPanel> by_title;
  for (const DrawnPanel& panel : panels) by_title[panel.texts("text").at(0)] = panel;
  return by_title;
}

void write_losses(const std::vector<double>& losses) {
  MetricsFile file("metrics", 0);
  std::int64_t step = 0;
  for (const double loss : losses) file.write(TrainMetrics{.step = ++step, .xent = loss});
}

bool is_near(Point drawn, Point expected) {
  return std::abs((drawn.x / expected.x) - 1) < 0.005 &&
         std::abs((drawn.y / expected.y) - 1) < 0.005;
}

std::string labels(const Axis& axis) {
  Tokens found;
  for (const Tick& tick : axis.ticks()) found.push_back(tick.label);
  return join_tokens(found);
}

constexpr const char* kLoss = "Loss (nats per token)";

TEST_CASE_METHOD(ScratchFolder, "curves show each value where the axes say, and the last ones") {
  MetricsFile file("metrics", 0);
  file.write(TrainMetrics{.step = 100,
                          .xent = 6,
                          .acc = 10,
                          .lr = 2e-4,
                          .tgt_tokens_per_s = 9000,
                          .peak_memory_bytes = 1U << 29U});
  file.write(TrainMetrics{.step = 200,
                          .xent = 3.5,
                          .acc = 40,
                          .lr = 4e-4,
                          .tgt_tokens_per_s = 12345,
                          .peak_memory_bytes = 3U << 29U});
  file.write(ValidMetrics{.step = 200, .xent = 4.25, .acc = 35});
  const auto panels = draw();
  CHECK(panels.at(kLoss).texts("legend") == Tokens{"training: 3.5", "validation: 4.25"});
  CHECK(is_near(panels.at(kLoss).line(0).at(0), {100, 6}));
  CHECK(is_near(panels.at(kLoss).line(0).at(1), {200, 3.5}));
  CHECK(is_near(panels.at(kLoss).line(1).at(0), {200, 4.25}));
  CHECK(panels.at("Accuracy (%)").texts("legend") == Tokens{"training: 40", "validation: 35"});
  CHECK(is_near(panels.at("Learning rate").line(0).at(0), {100, 2e-4}));
  CHECK(is_near(panels.at("Speed (per second)").line(0).at(1), {200, 12345}));
  CHECK(panels.at("Memory (GiB)").texts("legend") == Tokens{"peak: 1.5"});
  CHECK(list_files(".") == Tokens{"curves.svg", "metrics"});
}

TEST_CASE_METHOD(ScratchFolder, "curves show BLEU and chrF, and pass over what is not a value") {
  const Tokens lines{R"({"event":"valid","step":1,"acc":5,"bleu":1.5,"chrf":20})",
                     R"({"event":"valid","step":2,"bl)",
                     R"({"event":"valid","step":3,"xent":null,"bleu":"9","chrf":30})",
                     R"({"event":"valid","step":4,"bleu":1e308})",
                     R"({"event":"valid","bleu":9})",
                     R"({"event":"other","step":5,"bleu":9})",
                     "[1]",
                     std::string("\xff\0", 2),
                     std::string(2'000'000, '['),
                     R"({"event":"valid","step":6,"chrf":40})",
                     R"({"event":"valid","step":7,"chrf":5)"};
  write_file("metrics", fmt::to_string(fmt::join(lines, "\n")));
  const auto panels = draw();
  CHECK_FALSE(panels.contains("Accuracy (%)"));
  CHECK(panels.at("Validation score").texts("legend") == Tokens{"BLEU: 1.5", "chrF: 40"});
  CHECK(panels.at("Validation score").line(1).size() == 3);
  CHECK(panels.at(kLoss).texts("note") == Tokens{"no values"});
}

TEST_CASE_METHOD(ScratchFolder,
                 "curves mark the best checkpoint's step on the loss and the score") {
  MetricsFile file("metrics", 0);
  for (const std::int64_t step : {100, 200, 300})
    file.write(ValidMetrics{.step = step, .xent = 4, .bleu = 20, .corpus = "valid"});
  const auto panels = draw(200);
  for (const char* title : {kLoss, "Validation score"}) {
    const DrawnPanel& panel = panels.at(title);
    CHECK(std::abs(panel.read_off("step", "x", panel.all("mark").at(0).number("x1")) - 200) < 0.5);
    CHECK(panel.texts("legend").back() == "best: step 200");
  }
  CHECK(draw().at(kLoss).all("mark").empty());
}

TEST_CASE_METHOD(ScratchFolder, "curves draw each validation set, under its name as plain text") {
  const std::string odd = "</text><a b='c'>&amp;";
  // The first line is of a release that named no sets.
  write_file("metrics",
             R"({"event":"valid","step":100,"xent":6,"bleu":5,"chrf":15})" + std::string("\n"));
  MetricsFile file("metrics", 100);
  file.write(ValidMetrics{.step = 200, .xent = 4, .bleu = 10, .chrf = 30, .corpus = "valid"});
  file.write(ValidMetrics{.step = 200, .xent = 5, .bleu = 7, .chrf = 20, .corpus = odd});
  file.write(ValidMetrics{.step = 300, .xent = 3, .bleu = 12, .chrf = 35, .corpus = "valid"});
  file.write(ValidMetrics{.step = 300, .xent = 5.5, .bleu = 6, .chrf = 18, .corpus = odd});
  const auto panels = draw();
  CHECK(panels.at(kLoss).texts("legend") == Tokens{"valid: 3", odd + ": 5.5"});
  CHECK(panels.at("Validation BLEU").texts("legend") == Tokens{"valid: 12", odd + ": 6"});
  CHECK(panels.at("Validation chrF").texts("legend") == Tokens{"valid: 35", odd + ": 18"});
  CHECK(panels.at(kLoss).all("a").empty());
  CHECK(panels.at(kLoss).line(0).size() == 3);
  CHECK(is_near(panels.at(kLoss).line(1).at(0), {200, 5}));
  CHECK(is_near(panels.at("Validation chrF").line(1).at(1), {300, 18}));
}

TEST_CASE_METHOD(ScratchFolder, "the legend of many sets tells them apart, and is above the plot") {
  MetricsFile file("metrics", 0);
  for (std::size_t set = 0; set < 18; ++set) {
    file.write(ValidMetrics{.step = 1, .xent = 3, .corpus = std::string(1 + (set * set), 'n')});
  }
  const DrawnPanel loss = draw().at(kLoss);
  const Element frame = loss.all("frame").at(0);
  std::set<std::string> styles;
  for (std::size_t set = 0; set < 18; ++set) {
    const auto style_of = [&](const char* kind) {
      const Element element = loss.all(kind).at(set);
      return element.attributes.at("stroke") + element.attributes.at("stroke-dasharray");
    };
    CHECK(style_of("key") == style_of("polyline"));
    styles.insert(style_of("key"));
    const Element label = loss.all("legend").at(set);
    CHECK(label.number("y") < frame.number("y"));
    // Helvetica's n is 0.556 of the font's size wide.
    const double width = 0.556 * 12 * static_cast<double>(std::ranges::count(label.text, 'n'));
    CHECK(label.number("x") + width < frame.number("x") + frame.number("width"));
  }
  CHECK(styles.size() == 18);
}

TEST_CASE_METHOD(ScratchFolder, "curves of few or equal points have a dot in the frame for each") {
  for (const std::vector<double>& losses :
       std::vector<std::vector<double>>{{}, {0}, {5}, {5, 4}, {5, 5, 5}, {-1, 1e-300}}) {
    CAPTURE(losses);
    write_losses(losses);
    const auto panels = draw();
    CHECK(panels.size() == 5);
    const Element frame = panels.at(kLoss).all("frame").at(0);
    const std::vector<Element> dots = panels.at(kLoss).all("circle");
    CHECK(dots.size() == losses.size());
    for (const Element& dot : dots) {
      const double right = dot.number("cx") - frame.number("x");
      const double down = dot.number("cy") - frame.number("y");
      CHECK((right >= 0 && right <= frame.number("width")));
      CHECK((down >= 0 && down <= frame.number("height")));
    }
  }
}

TEST_CASE_METHOD(ScratchFolder, "a huge first loss does not flatten the curves") {
  write_losses({1e30, 6, 4, 3});
  const DrawnPanel loss = draw().at(kLoss);
  CHECK(loss.texts("value").back() == "6.0");
  CHECK(loss.texts("note") == Tokens{"peak off the scale: 1e+30"});
  CHECK(is_near(loss.line(0).at(2), {3, 4}));
}

TEST_CASE_METHOD(ScratchFolder, "the curves of a long run are small and keep a spike") {
  std::vector<double> losses(20'000, 3);
  losses[12'344] = 9;
  write_losses(losses);
  const std::vector<Point> line = draw().at(kLoss).line(0);
  CHECK(is_near(std::ranges::max(line, {}, &Point::y), {12'345, 9}));
  CHECK(std::filesystem::file_size("curves.svg") < 100'000);
}

TEST_CASE("curves thin a million points to a thousand, keeping the ends and the spikes") {
  const std::vector<Point> notable{
      {0, 0.5}, {123'457, 7}, {500'001, -7}, {900'000, 3}, {999'999, 0.5}};
  ThinnedLine line;
  std::size_t next = 0;
  for (int step = 0; step < 1'000'000; ++step) {
    const double x = step;
    line.add(x == notable[next].x ? notable[next++] : Point{.x = x, .y = std::sin(x)});
  }
  const std::vector<Point> points = line.points();
  CHECK(points.size() > ThinnedLine::kMaxRuns);
  CHECK(points.size() <= (2 * ThinnedLine::kMaxRuns) + 2);
  CHECK(std::ranges::is_sorted(points, {}, &Point::x));
  for (const Point& point : notable) CHECK(std::ranges::count(points, point) == 1);
}

TEST_CASE_METHOD(ScratchFolder, "any title leaves the curves valid XML") {
  write_file("metrics", "");
  Curves("metrics").draw("curves.svg", "<a href='x'>&amp;]]> ü\x01\xff\uFFFF");
  const std::vector<Element> elements = parse_xml(read_file("curves.svg"));
  CHECK(elements.at(1).text == "<a href='x'>&amp;]]> ü\\x01\uFFFD\uFFFD");

  Curves("metrics").draw("curves.svg", replace_all(std::string(500, 'u'), "u", "ü") + "/end");
  const std::string heading = DrawnPanel{parse_xml(read_file("curves.svg"))}.texts("text").at(0);
  CHECK((heading.starts_with("…ü") && heading.ends_with("ü/end") && heading.size() < 200));
}

TEST_CASE("the axes of curves have round labels") {
  CHECK(labels(Axis(1.7, 9.2)) == "0 2 4 6 8 10");
  CHECK(labels(Axis(0.1, 0.3)) == "0.10 0.15 0.20 0.25 0.30");
  CHECK(labels(Axis(0, 7e-4)) == "0 0.0002 0.0004 0.0006 0.0008");
  CHECK(labels(Axis(0, 1.4e-7)) == "0 5e-08 1.0e-07 1.5e-07");
  CHECK(labels(Axis(0, 100'000)) == "0 20k 40k 60k 80k 100k");
  CHECK(labels(Axis(0, 1'500'000)) == "0 0.5M 1M 1.5M");
  CHECK(labels(Axis(0, 2, 1)) == "0 1 2");
  CHECK(labels(Axis(5, 5)) == "4.94 4.96 4.98 5.00 5.02 5.04 5.06");
}

}  // namespace
}  // namespace onmt::test
