#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "data/base/atomic_file.h"
#include "data/base/json.h"
#include "onmt/log/chart.h"
#include "onmt/log/metrics_file.h"
#include "onmt/log/units.h"

namespace onmt {

struct Curves::History {
  struct Set {
    std::string name;  // Empty in the lines of a release that had only one set.
    std::optional<double> last_step;
    ThinnedLine loss;
    ThinnedLine accuracy;
    ThinnedLine bleu;
    ThinnedLine chrf;
  };

  ThinnedLine train_loss;
  ThinnedLine train_accuracy;
  ThinnedLine learning_rate;
  ThinnedLine tokens_per_s;
  ThinnedLine memory_bytes;
  std::vector<Set> sets;  // Of validation, in the order in which they first appear.
};

namespace {

using History = Curves::History;

std::optional<double> drawable_number(const Json& event, std::string_view key) {
  const auto field = event.find(key);
  if (field == event.end() || !field->is_number()) return std::nullopt;
  const auto value = field->get<double>();
  return std::abs(value) <= kMaxAxisValue ? std::optional(value) : std::nullopt;
}

History::Set& set_of(const Json& event, History& history) {
  const auto field = event.find("corpus");
  const std::string name =
      field != event.end() && field->is_string() ? field->get<std::string>() : "";
  const auto known = std::ranges::find_if(history.sets, [&](const History::Set& set) {
    return set.name == name || set.name.empty() || name.empty();
  });
  History::Set& set = known == history.sets.end() ? history.sets.emplace_back() : *known;
  if (!name.empty()) set.name = name;
  return set;
}

void add_event(const Json& event, History& history) {
  const auto kind = event.find("event");
  const std::optional<double> step = drawable_number(event, "step");
  if (kind == event.end() || !step) return;
  const auto add = [&](std::string_view key, ThinnedLine& line) {
    if (const auto value = drawable_number(event, key)) line.add({.x = *step, .y = *value});
  };
  if (*kind == "train") {
    add("xent", history.train_loss);
    add("acc", history.train_accuracy);
    add("lr", history.learning_rate);
    add("tgt_tokens_per_s", history.tokens_per_s);
    add("peak_memory_bytes", history.memory_bytes);
  } else if (*kind == "valid") {
    History::Set& set = set_of(event, history);
    if (std::exchange(set.last_step, step) == step) return;
    add("xent", set.loss);
    add("acc", set.accuracy);
    add("bleu", set.bleu);
    add("chrf", set.chrf);
  }
}

// A set looks the same in all panels. Once the colours are used up, the stroke changes.
std::vector<Series> series_of_sets(const History& history, ThinnedLine History::Set::* line) {
  constexpr std::array kColours{Colour::vermilion, Colour::green, Colour::purple,
                                Colour::orange,    Colour::sky,   Colour::black};
  constexpr std::array kStrokes{Stroke::solid, Stroke::dashed, Stroke::dotted};
  std::vector<Series> all;
  for (const History::Set& set : history.sets) {
    const std::size_t index = all.size();
    all.push_back({.name = history.sets.size() == 1 ? "validation" : set.name,
                   .colour = kColours[index % kColours.size()],
                   .points = (set.*line).points(),
                   .stroke = kStrokes[(index / kColours.size()) % kStrokes.size()]});
  }
  return all;
}

std::vector<Series> with_training(const ThinnedLine& train, std::vector<Series> sets) {
  sets.insert(sets.begin(), {"training", Colour::blue, train.points()});
  return sets;
}

Panel loss_panel(const History& history) {
  return {
      .title = "Loss (nats per token)",
      .range = ValueRange::without_outliers,
      .series = with_training(history.train_loss, series_of_sets(history, &History::Set::loss))};
}

// One set's BLEU and chrF share a panel. With several sets, each metric has its own.
std::vector<Panel> score_panels(const History& history) {
  std::vector<Panel> panels{
      {.title = "Validation BLEU", .series = series_of_sets(history, &History::Set::bleu)},
      {.title = "Validation chrF", .series = series_of_sets(history, &History::Set::chrf)}};
  std::erase_if(panels, [](const Panel& panel) {
    return std::ranges::all_of(panel.series, [](const Series& set) { return set.points.empty(); });
  });
  if (panels.empty()) {
    return {{.title = "Accuracy (%)",
             .series = with_training(history.train_accuracy,
                                     series_of_sets(history, &History::Set::accuracy))}};
  }
  if (history.sets.size() > 1) return panels;
  return {{.title = "Validation score",
           .series = {{"BLEU", Colour::vermilion, history.sets[0].bleu.points()},
                      {"chrF", Colour::green, history.sets[0].chrf.points()}}}};
}

std::vector<Panel> quality_panels(const History& history, std::optional<std::int64_t> best_step) {
  std::vector<Panel> panels = score_panels(history);
  panels.insert(panels.begin(), loss_panel(history));
  if (!best_step) return panels;
  for (Panel& panel : panels)
    panel.mark = StepMark{.name = "best", .step = static_cast<double>(*best_step)};
  return panels;
}

Panel training_panel(std::string title, std::string name, std::vector<Point> points) {
  return {.title = std::move(title),
          .range = ValueRange::from_zero,
          .series = {{std::move(name), Colour::blue, std::move(points)}}};
}

Panel memory_panel(const History& history) {
  constexpr double kGibibyte = 1024 * kMebibyte;
  std::vector<Point> points = history.memory_bytes.points();
  const bool is_large =
      std::ranges::any_of(points, [](const Point& point) { return point.y >= kGibibyte; });
  for (Point& point : points) point.y /= is_large ? kGibibyte : kMebibyte;
  return training_panel(is_large ? "Memory (GiB)" : "Memory (MiB)", "peak", std::move(points));
}

}  // namespace

Curves::Curves(Path metrics_file)
    : metrics_file_(std::move(metrics_file)), history_(std::make_unique<History>()) {}
Curves::~Curves() = default;

void Curves::draw(const Path& svg, std::string_view title, std::optional<std::int64_t> best_step) {
  // Lines are cut to a length that no metrics line reaches. LineReader would refuse the file for
  // one overlong line, or guess its encoding from damage.
  constexpr std::uint64_t kMaxBytes = 1 << 16;
  const File file = File::open(metrics_file_);
  for (const std::uint64_t size = file.size(); bytes_read_ < size;) {
    const std::string chunk = file.read_at(bytes_read_, std::min(kMaxBytes, size - bytes_read_));
    bytes_read_ += chunk.size();
    for (const char byte : chunk) {
      if (byte == '\n') {
        add_event(parse_json_or_null(std::exchange(unfinished_line_, "")), *history_);
      } else if (unfinished_line_.size() < kMaxBytes) {
        unfinished_line_ += byte;
      }
    }
  }
  const History& history = *history_;
  const Chart chart{
      .title = std::string(title),
      .rows = {
          quality_panels(history, best_step),
          {training_panel("Learning rate", "rate", history.learning_rate.points()),
           training_panel("Speed (per second)", "target tokens", history.tokens_per_s.points()),
           memory_panel(history)}}};
  write_atomically(svg, draw_chart(chart));
}

}  // namespace onmt
