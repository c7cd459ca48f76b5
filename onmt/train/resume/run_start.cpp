#include "onmt/train/resume/run_start.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "data/base/checksum.h"
#include "data/base/errors.h"
#include "data/base/json.h"
#include "data/options/values.h"
#include "onmt/log/log.h"
#include "onmt/runtime/long_work.h"
#include "transforms/pipeline_json.h"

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

void log_changed_options(std::map<std::string, Words> before, const TrainOptions& options) {
  auto now = options.resolved;
  // An option that is newer than the checkpoint has not changed while it keeps its default.
  for (const std::string& name : options.at_default) before.try_emplace(name, now.at(name));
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
  state.starting_score.reset();
  if (state.best) state.best->score.bleu = state.best->score.chrf = std::nullopt;
  if (std::ranges::max(options.run.early_stopping.criteria) >= Metric::bleu) state.patience = {};
}

RunStart resume(const TrainOptions& options, TensorFile checkpoint) {
  RunState state = RunState::read(checkpoint);
  ModelDescription stored = read_model_description(checkpoint);
  check_same_run(options, checkpoint, state, stored);
  PreparedData data = prepare_resumed_run(
      options.data, tokenization_of(std::move(stored), options.data),
      [&](const CorpusRecord& corpus) {
        if (corpus.digest() == state.corpus_digests.at(corpus.name)) return;
        refuse_to_continue(
            checkpoint,
            fmt::format("the text or shard_size of corpus {} has changed, or how it is read",
                        corpus.name));
      });
  log::info("Continuing from {}, with its vocabulary and subwords{}", checkpoint.name(),
            options.run.train_from ? "; the run's own checkpoints win over train_from" : "");
  log_changed_options(state.options, options);
  forget_other_scoring(options, state);
  // A new accum_count is meant for the present number of ranks.
  if (state.options["accum_count"] != options.resolved.at("accum_count")) state.step_ranks = 0;
  return {.data = std::move(data), .state = std::move(state), .checkpoint = std::move(checkpoint)};
}

// All that decides the steps, by name. The ranks must agree on it.
Json describe_run(const TrainOptions& options, const PreparedData& data) {
  Json description = options.resolved;
  for (const char* own : {"config", "log_file", "gpuid", "gpu_ranks", "threads", "kernels",
                          "memory_limit", "num_workers"}) {
    description.erase(own);
  }
  for (const Corpus& corpus : data.corpora) {
    description["corpus " + corpus.options.name] = {corpus.stored.digest(), corpus.options.weight,
                                                    pipeline_digest(corpus.options.pipeline)};
  }
  const Vocabularies& vocabularies = data.tokenization.vocabularies;
  description["vocabulary"] = {checksum(join_tokens(vocabularies.source.tokens())),
                               checksum(join_tokens(vocabularies.target.tokens()))};
  return description;
}

// On the other ranks. `first` is what rank 0 has sent about its start.
RunStart open_start(const TrainOptions& options, const Json& first, const std::string& checkpoint) {
  const LongWork opening;
  try {
    std::optional<TensorFile> file;
    std::optional<Tokenization> tokenization;
    std::optional<Vocabularies> former;
    const bool is_of_other_run = first.at("is_of_other_run");
    if (!checkpoint.empty()) {
      ModelDescription stored = read_model_description(file.emplace(checkpoint));
      if (is_of_other_run && options.run.updates_vocabulary) former = stored.vocabularies;
      tokenization = former ? open_updated_tokenization(options, stored)
                            : tokenization_of(std::move(stored), options.data);
    }
    return {.data = open_prepared(options.data, std::move(tokenization)),
            .state = RunState::from_text(first.at("state")),
            .checkpoint = std::move(file),
            .inherits = {.moments = first.at("moments"), .step = first.at("step")},
            .is_of_other_run = is_of_other_run,
            .former_vocabularies = std::move(former)};
  } catch (const std::runtime_error& error) {
    throw UsageError(fmt::format(
        "{}. Rank 0 has just read that; all ranks need the same files at the same paths",
        error.what()));
  }
}

}  // namespace

RunStart find_start(const TrainOptions& options, const RunFolder& folder) {
  if (auto checkpoint = folder.newest_whole_checkpoint())
    return resume(options, std::move(*checkpoint));
  if (options.run.train_from) return start_from(options, *options.run.train_from);
  return {.data = prepare_new_run(options.data), .state = RunState::start(options.seed)};
}

RunStart broadcast_start(Ranks& ranks, const TrainOptions& options, std::optional<RunStart> found) {
  if (found) {
    if (ranks.count() > 1) {
      ranks.broadcast(Json{{"state", found->state.to_text()},
                           {"run", describe_run(options, found->data)},
                           {"is_of_other_run", found->is_of_other_run},
                           {"moments", found->inherits.moments},
                           {"step", found->inherits.step}}
                          .dump());
      ranks.broadcast(found->checkpoint ? found->checkpoint->name() : "");
    }
    return std::move(*found);
  }
  const Json first = parse_json(ranks.broadcast(""));
  RunStart start = open_start(options, first, ranks.broadcast(""));
  const Json own = describe_run(options, start.data);
  Json keys = first.at("run");
  keys.update(own);
  Tokens different;
  for (const auto& [key, value] : keys.items()) {
    if (own.value(key, Json()) != first.at("run").value(key, Json())) different.push_back(key);
  }
  if (!different.empty()) {
    throw UsageError(fmt::format("it differs from rank 0 in {}; give all ranks one recipe",
                                 fmt::join(different, ", ")));
  }
  return start;
}

}  // namespace onmt
