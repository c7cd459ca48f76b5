#include "onmt/train/resume/run_start.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "data/options/values.h"
#include "onmt/train/resume/checkpoint_compat.h"
#include "onmt/train/resume/train_from.h"

namespace onmt {
namespace {

[[noreturn]] void refuse_to_continue(const TensorFile& checkpoint, std::string_view conflict,
                                     bool is_same_model = true) {
  throw UsageError(fmt::format(
      "cannot continue from {}: {}. Restore that, or choose another save_model for a new run{}",
      checkpoint.name(), conflict,
      is_same_model ? "; train_from can give that one these weights" : ""));
}

std::vector<std::string> model_conflicts(const TrainOptions& options,
                                         const ModelDescription& stored) {
  auto conflicts = describe_conflicts(stored, options.model, options.data.translation_pipeline());
  if (lacks_subwords(stored, options.data)) {
    conflicts.emplace_back("a corpus uses subwords, and the checkpoint has none of that kind");
  }
  return conflicts;
}

void check_same_run(const TrainOptions& options, const TensorFile& checkpoint,
                    const RunState& state, const ModelDescription& stored) {
  auto conflicts = model_conflicts(options, stored);
  const bool is_same_model = conflicts.empty();
  if (options.seed && *options.seed != state.seed) {
    conflicts.push_back(
        fmt::format("seed is {}, and {} in the checkpoint", *options.seed, state.seed));
  }
  for (const char* key : {"single_pass", "update_vocab"}) {
    const auto is_set = [&](const auto& resolved) {
      const auto found = resolved.find(key);
      return found != resolved.end() && parse_boolean(join_tokens(found->second)).value_or(false);
    };
    if (is_set(options.resolved) && !is_set(state.options))
      conflicts.push_back(fmt::format("{} is set, and was not when the run began", key));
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
    refuse_to_continue(checkpoint, fmt::to_string(fmt::join(conflicts, "; ")), is_same_model);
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

// Scores and patience that were reached under other rules do not compare with those to come.
void forget_other_scoring(const TrainOptions& options, RunState& state) {
  const auto has_changed = [&](const char* key) {
    const auto now = options.resolved.find(key);
    return state.options[key] != (now == options.resolved.end() ? Tokens() : now->second);
  };
  if (has_changed("early_stopping_criteria")) state.patience = {};
  if (!has_changed("bleu_tokenizer") && !has_changed("valid_beam_size")) return;
  state.scoring_has_changed = true;
  if (state.best) state.best->score.bleu = state.best->score.chrf = std::nullopt;
  if (std::ranges::max(options.run.early_stopping.criteria) >= Metric::bleu) state.patience = {};
}

RunStart resume(const TrainOptions& options, TensorFile checkpoint) {
  RunState state = RunState::read(checkpoint);
  ModelDescription stored = read_model_description(checkpoint);
  check_same_run(options, checkpoint, state, stored);
  PreparedData data = prepare_resumed_run(
      options.data, tokenization_of(std::move(stored)), [&](const CorpusRecord& corpus) {
        if (corpus.digest() == state.corpus_digests.at(corpus.name)) return;
        refuse_to_continue(
            checkpoint,
            fmt::format("the text or shard_size of corpus {} has changed, or how it is read",
                        corpus.name));
      });
  log::info("Continuing from {}, with its vocabulary and subwords{}", checkpoint.name(),
            options.run.train_from ? "; the run's own checkpoints win over train_from" : "");
  log_changed_options(state.options, options.resolved);
  forget_other_scoring(options, state);
  // Whoever changes it has the present ranks in mind.
  if (state.options["accum_count"] != options.resolved.at("accum_count")) state.step_ranks = 0;
  return {.data = std::move(data), .state = std::move(state), .checkpoint = std::move(checkpoint)};
}

}  // namespace

Tokenization tokenization_of(ModelDescription stored) {
  return {.subword_models = std::move(stored.pipeline.subword_models),
          .vocabularies = std::move(stored.vocabularies)};
}

RunStart find_start(const TrainOptions& options, const RunFolder& folder) {
  if (auto checkpoint = folder.newest_whole_checkpoint())
    return resume(options, std::move(*checkpoint));
  if (options.run.train_from) return start_from(options, *options.run.train_from);
  return {.data = prepare_new_run(options.data), .state = RunState::start(options.seed)};
}

}  // namespace onmt
