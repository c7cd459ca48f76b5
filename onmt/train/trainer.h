#pragma once

#include <memory>
#include <optional>

#include "onmt/log/stopwatch.h"
#include "onmt/model/model_file.h"
#include "onmt/train/loader.h"
#include "onmt/train/optimizer.h"
#include "onmt/train/reporter.h"
#include "onmt/train/run_folder.h"
#include "onmt/train/validator.h"

namespace onmt {

// What a run starts from, new or resumed.
struct RunStart {
  PreparedData data;
  RunState state;
  std::optional<TensorFile> checkpoint;
};

// The training loop: step, report, save, validate.
class Trainer {
 public:
  // Does all that can fail on the user's input, and changes no file. The references outlive this
  // object.
  Trainer(const TrainOptions& options, const RunFolder& folder, RunStart start,
          at::ScalarType operand_type);

  // `invocation` started with the command, for max_time. Returns the signal that stopped the run,
  // or 0.
  int run(const Stopwatch& invocation);

 private:
  // Why no further step should start; empty if one should.
  [[nodiscard]] std::string_view reason_to_stop(const Stopwatch& invocation) const;
  StepOutcome take_step();
  void save();
  void validate(Reporter& reporter);
  void accept_validation(double xent);

  const TrainOptions& options_;
  const RunFolder& folder_;
  PreparedData data_;
  RunState state_;
  ModelDescription description_;
  std::unique_ptr<Transformer> model_;
  Optimizer optimizer_;
  std::optional<Validator> validator_;
  std::optional<Loader> loader_;
  std::int64_t saved_step_;
  int skipped_in_a_row_ = 0;
};

}  // namespace onmt
