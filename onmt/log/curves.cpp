#include <algorithm>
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
  ThinnedLine train_loss;
  ThinnedLine train_accuracy;
  ThinnedLine learning_rate;
  ThinnedLine tokens_per_s;
  ThinnedLine memory_bytes;
  ThinnedLine valid_loss;
  ThinnedLine valid_accuracy;
  ThinnedLine bleu;
  ThinnedLine chrf;
  std::optional<double> valid_step;  // Only the first set of each validation is drawn.
};

namespace {

using History = Curves::History;

std::optional<double> drawable_number(const Json& event, std::string_view key) {
  const auto field = event.find(key);
  if (field == event.end() || !field->is_number()) return std::nullopt;
  const auto value = field->get<double>();
  return std::abs(value) <= kMaxAxisValue ? std::optional(value) : std::nullopt;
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
  } else if (*kind == "valid" && std::exchange(history.valid_step, step) != step) {
    add("xent", history.valid_loss);
    add("acc", history.valid_accuracy);
    add("bleu", history.bleu);
    add("chrf", history.chrf);
  }
}

std::vector<Series> training_and_validation(const ThinnedLine& train, const ThinnedLine& valid) {
  return {{"training", Colour::blue, train.points()},
          {"validation", Colour::vermilion, valid.points()}};
}

Panel loss_panel(const History& history) {
  return {.title = "Loss (nats per token)",
          .range = ValueRange::without_outliers,
          .series = training_and_validation(history.train_loss, history.valid_loss)};
}

Panel score_panel(const History& history) {
  if (history.bleu.points().empty() && history.chrf.points().empty()) {
    return {.title = "Accuracy (%)",
            .series = training_and_validation(history.train_accuracy, history.valid_accuracy)};
  }
  return {.title = "Validation score",
          .series = {{"BLEU", Colour::vermilion, history.bleu.points()},
                     {"chrF", Colour::green, history.chrf.points()}}};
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

void Curves::draw(const Path& svg, std::string_view title) {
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
          {loss_panel(history), score_panel(history)},
          {training_panel("Learning rate", "rate", history.learning_rate.points()),
           training_panel("Speed (per second)", "target tokens", history.tokens_per_s.points()),
           memory_panel(history)}}};
  write_atomically(svg, draw_chart(chart));
}

}  // namespace onmt
