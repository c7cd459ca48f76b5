#pragma once

#include <optional>

#include "onmt/log/event_file.h"
#include "onmt/log/metrics_file.h"
#include "onmt/train/train_options.h"
#include "onmt/train/resume/run_state.h"

namespace onmt {

// The pictures of a run: TensorBoard's events, and the SVG of its curves. Failing to write one is a
// warning, never the end of the run.
class Charts {
 public:
  // For the steps after the state's.
  Charts(const RunOptions& run, const RunState& state);

  void add(const TrainMetrics& metrics);
  void add(const ValidMetrics& metrics, bool is_first);
  // From the metrics file.
  void draw_curves() const;

 private:
  void add_scalars(std::int64_t step,
                   std::initializer_list<std::pair<std::string_view, double>> scalars);

  Path save_model_;
  std::optional<EventFile> events_;
};

}  // namespace onmt
