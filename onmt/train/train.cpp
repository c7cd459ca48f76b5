#include "onmt/train/train.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "data/errors.h"
#include "onmt/device/device.h"
#include "onmt/log/log.h"
#include "onmt/train/trainer.h"

namespace onmt {
namespace {

[[noreturn]] void refuse_to_continue(const TensorFile& checkpoint, std::string_view conflict) {
  throw UsageError(
      fmt::format("cannot continue from {}: {}. Restore that, or choose another "
                  "save_model for a new run",
                  checkpoint.name(), conflict));
}

void check_same_run(const TrainOptions& options, const TensorFile& checkpoint,
                    const RunState& state, const ModelDescription& stored) {
  auto conflicts = describe_conflicts(stored, options.model, options.data.translation_pipeline());
  if (options.seed && *options.seed != state.seed) {
    conflicts.push_back(
        fmt::format("seed is {}, and {} in the checkpoint", *options.seed, state.seed));
  }
  if (options.data.subwords && !stored.pipeline.subword_models.source) {
    conflicts.emplace_back("a corpus uses subwords, and the checkpoint has none");
  }
  for (const auto& [name, digest] : state.corpus_digests) {
    if (std::ranges::count(options.data.corpora, name, &CorpusOptions::name) == 0) {
      conflicts.push_back(fmt::format("corpus {} is gone from data", name));
    }
  }
  for (const CorpusOptions& corpus : options.data.corpora) {
    if (!state.corpus_digests.contains(corpus.name))
      conflicts.push_back(fmt::format("corpus {} is new", corpus.name));
  }
  if (!conflicts.empty())
    refuse_to_continue(checkpoint, fmt::to_string(fmt::join(conflicts, "; ")));
}

void log_changed_options(std::map<std::string, std::vector<std::string>> before,
                         std::map<std::string, std::vector<std::string>> now) {
  for (const auto& [name, words] : before) now.try_emplace(name);
  const auto shown = [](const Tokens& words) {
    return words.empty() ? "unset" : join_tokens(words);
  };
  for (const auto& [name, words] : now) {
    if (words != before[name])
      log::info("{} was {} and is now {}", name, shown(before[name]), shown(words));
  }
}

RunStart resume(const TrainOptions& options, TensorFile checkpoint) {
  RunState state = RunState::read(checkpoint);
  ModelDescription stored = read_model_description(checkpoint);
  check_same_run(options, checkpoint, state, stored);
  PreparedData data = prepare_resumed_run(
      options.data,
      {.subword_models = stored.pipeline.subword_models,
       .vocabularies = std::move(stored.vocabularies)},
      [&](const CorpusRecord& corpus) {
        if (corpus.digest() == state.corpus_digests.at(corpus.name)) return;
        refuse_to_continue(
            checkpoint,
            fmt::format("the text or shard_size of corpus {} has changed", corpus.name));
      });
  log::info("Continuing from {}, with its vocabulary and subwords", checkpoint.name());
  log_changed_options(state.options, options.resolved);
  return {.data = std::move(data), .state = std::move(state), .checkpoint = std::move(checkpoint)};
}

}  // namespace

int train(const TrainOptions& options) {
  const Stopwatch invocation;
  const RunFolder folder(options.run);
  const at::ScalarType operand_type = set_up_device(options.device);
  auto checkpoint = folder.newest_whole_checkpoint();
  Trainer trainer(options, folder,
                  checkpoint ? resume(options, std::move(*checkpoint))
                             : RunStart{.data = prepare_new_run(options.data),
                                        .state = RunState::start(options.seed)},
                  operand_type);
  return as_started_work([&] { return trainer.run(invocation); });
}

}  // namespace onmt
