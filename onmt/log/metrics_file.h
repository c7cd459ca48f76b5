#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "data/base/file.h"

// The machine-readable record of a training run, and the curves that are drawn from it. The
// members' names are the keys in the file, where "pieces" counts micro-batches.
namespace onmt {

// The steps since the last report. docs/training.md explains the fields.
struct TrainMetrics {
  std::int64_t step = 0;
  double xent = 0;
  double ppl = 0;
  double acc = 0;
  double lr = 0;
  double grad_norm = 0;
  double loss_scale = 1;
  std::int64_t src_tokens = 0;
  std::int64_t tgt_tokens = 0;
  double tgt_tokens_per_s = 0;
  std::int64_t pieces = 0;
  std::int64_t retries = 0;
  std::int64_t skipped_steps = 0;
  std::int64_t skipped_pairs = 0;
  std::uint64_t peak_memory_bytes = 0;
  double data_wait_s = 0;
  double elapsed_s = 0;
  std::optional<double> align_xent;  // The guided alignment loss per aligned token.
};

struct ValidMetrics {
  std::int64_t step = 0;
  double xent = 0;
  double ppl = 0;
  double acc = 0;
  std::int64_t tgt_tokens = 0;
  std::int64_t pieces = 0;
  std::int64_t skipped_pairs = 0;
  std::optional<double> bleu;
  std::optional<double> chrf;
  std::string corpus;
  std::optional<double> align_xent;
};

struct ValidationScore {
  double xent = 0;
  double acc = 0;
  std::int64_t tgt_tokens = 0;  // A different count shows that the validation set has changed.
  std::optional<double> bleu;
  std::optional<double> chrf;

  bool operator==(const ValidationScore&) const = default;
};

// {save_model}.metrics.jsonl, with one JSON object per line. A number that is not finite is null.
// One thread of rank 0 writes it.
class MetricsFile {
 public:
  // Cuts an existing file back to the complete lines of steps up to `step`, where the run
  // continues. A trailing "end" line is removed too, so that it cannot be mistaken for the end of
  // this invocation.
  MetricsFile(const Path& path, std::int64_t step);

  // The first validation at that step, if the file holds it.
  [[nodiscard]] std::optional<ValidationScore> kept_validation() const { return kept_validation_; }

  void write(const TrainMetrics& metrics);
  void write(const ValidMetrics& metrics);
  void write_end(std::int64_t step, std::string_view reason, double elapsed_s);

 private:
  File file_;
  std::optional<ValidationScore> kept_validation_;
};

// The first validation of each step that a metrics file holds.
std::map<std::int64_t, ValidationScore> read_validations(const Path& metrics_file);

// Draws the loss, score, learning rate, speed and memory that a MetricsFile holds, with a line for
// each validation set. Neither the picture's size nor the memory used grows with the run, and each
// drawing reads only the lines that are new. Incomplete lines, unknown lines and null values are
// skipped. One thread uses it.
class Curves {
 public:
  explicit Curves(Path metrics_file);
  Curves(const Curves&) = delete;
  Curves& operator=(const Curves&) = delete;
  ~Curves();

  // The SVG appears whole or not at all. The title may hold any bytes. `best_step` is that of
  // the best checkpoint, which gets a mark. Throws IoError.
  void draw(const Path& svg, std::string_view title, std::optional<std::int64_t> best_step = {});

  struct History;

 private:
  Path metrics_file_;
  std::uint64_t bytes_read_ = 0;
  std::string unfinished_line_;
  std::unique_ptr<History> history_;
};

}  // namespace onmt
