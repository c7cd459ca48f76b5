#pragma once

#include <memory>
#include <string>

#include "onmt/train/training_run.h"
#include "tests/device/test_device.h"
#include "tests/support/files.h"
#include "tests/support/models.h"
#include "tests/support/recipes.h"

// Models and training runs on the test device, within the tests' own process.
namespace onmt::test {

inline std::unique_ptr<Model> copy_to_device(const Model& model, const ModelSpec& options,
                                             at::ScalarType type = at::kFloat) {
  auto copy = make_model(options, BothSides<TokenId>{kVocabularySize, kVocabularySize}, type,
                         test_device());
  make_trainable(*copy);
  auto original = model.parameters().all().begin();
  for (const ops::Parameter& parameter : copy->parameters().all()) {
    parameter.value.copy_((original++)->value);
    parameter.refresh_compute_weight();
  }
  return copy;
}

// A small run that changes no file but its shards.
struct SmallRun {
  static TrainOptions options_from(const std::string& flags) {
    Recipe recipe = parse_yaml(Command::train, R"(data:
  a: {path_src: a.src, path_tgt: a.tgt}
  valid: {path_src: a.src, path_tgt: a.tgt}
save_data: d
preset: transformer-tiny
layers: 1
hidden_size: 16
transformer_ff: 16
batch_size: 256
accum_count: 2
warmup_steps: 2
max_grad_norm: 0.1
seed: 1
)",
                               flags);
    return train_options(recipe);
  }

  SmallRun(const std::string& flags, const Device& device, const char* checkpoint = nullptr)
      : options(options_from(flags)),
        training(options, start_at(checkpoint), budget, device, ranks) {}

  [[nodiscard]] RunStart start_at(const char* checkpoint) const {
    RunStart start{.data = prepare_new_run(options.data), .state = RunState::start(1)};
    if (checkpoint != nullptr) start.state = RunState::read(start.checkpoint.emplace(checkpoint));
    return start;
  }

  double validation_loss() {
    return training.validator.score(training.validation_sets.at(0)).cross_entropy();
  }

  TrainOptions options;
  MemoryBudget budget{std::nullopt};
  Ranks ranks;
  TrainingRun training;
  Learner& learner = training.learner;
};

struct WithCorpus : ScratchFolder {
  WithCorpus() { write_numbered_corpus("a", 90); }
};

}  // namespace onmt::test
