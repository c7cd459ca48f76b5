#include "onmt/train/report/charts.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "onmt/log/curves.h"
#include "onmt/log/log.h"

namespace onmt {

Charts::Charts(const RunOptions& run, const RunState& state) : save_model_(run.save_model) {
  if (!run.tensorboard_folder) return;
  // One for each run, so that runs can be compared.
  const Path folder = *run.tensorboard_folder /
                      fmt::format("{}-{:.8}", save_model_.filename().string(), state.run_id);
  require_writable_folder(folder / "events", "tensorboard_log_dir");
  events_.emplace(folder, state.step + 1);
  log::info("Writing TensorBoard events to {}", folder.string());
}

void Charts::add_scalars(std::int64_t step,
                         std::initializer_list<std::pair<std::string_view, double>> scalars) {
  try {
    if (events_) events_->add_scalars(step, scalars);
  } catch (const IoError& error) {
    events_.reset();
    log::warning("{}. No more TensorBoard events are written", error.what());
  }
}

void Charts::add(const TrainMetrics& metrics) {
  add_scalars(metrics.step,
              {{"progress/xent", metrics.xent},
               {"progress/ppl", metrics.ppl},
               {"progress/accuracy", metrics.acc},
               {"progress/tgtper", metrics.tgt_tokens_per_s},
               {"progress/lr", metrics.lr},
               {"progress/grad_norm", metrics.grad_norm},
               {"progress/peak_memory_bytes", static_cast<double>(metrics.peak_memory_bytes)}});
}

void Charts::add(const ValidMetrics& metrics, bool is_first) {
  const std::string set =
      is_first ? "valid/" : fmt::format("valid_{}/", file_name_part(metrics.corpus));
  add_scalars(
      metrics.step,
      {{set + "xent", metrics.xent}, {set + "ppl", metrics.ppl}, {set + "accuracy", metrics.acc}});
  if (metrics.bleu) add_scalars(metrics.step, {{set + "BLEU", *metrics.bleu}});
  if (metrics.chrf) add_scalars(metrics.step, {{set + "chrF", *metrics.chrf}});
}

void Charts::draw_curves() const {
  try {
    write_curves(with_suffix(save_model_, ".metrics.jsonl"),
                 with_suffix(save_model_, ".curves.svg"), save_model_.string());
  } catch (const IoError& error) {
    log::warning("{}. The curves are not up to date", error.what());
  }
}

}  // namespace onmt
