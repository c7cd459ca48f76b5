#include "onmt/train/resume/broadcast_start.h"

#include <fmt/ranges.h>

#include <utility>

#include "data/base/checksum.h"
#include "data/base/json.h"
#include "onmt/runtime/progress.h"
#include "onmt/train/resume/run_start.h"
#include "onmt/train/resume/train_from.h"
#include "transforms/pipeline_json.h"

namespace onmt {
namespace {

// What decides the steps, by name.
Json describe_run(const TrainOptions& options, const PreparedData& data) {
  Json description = options.resolved;
  for (const char* own :
       {"config", "log_file", "gpuid", "gpu_ranks", "threads", "memory_limit", "num_workers"}) {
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
      tokenization = former ? open_updated_tokenization(options, stored) : tokenization_of(std::move(stored));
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
  const Json first = Json::parse(ranks.broadcast(""));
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
