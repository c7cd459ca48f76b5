// Starts a new run from another run's checkpoint, and checks that the two suit each other.

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "data/base/json.h"
#include "data/base/paths.h"
#include "onmt/formats/checkpoint/checkpoint_paths.h"
#include "onmt/log/log.h"
#include "onmt/model/spec_options.h"
#include "onmt/preprocess/subwords.h"
#include "onmt/preprocess/vocabularies.h"
#include "onmt/train/resume/checkpointer.h"
#include "onmt/train/resume/run_start.h"
#include "transforms/text/prompt.h"
#include "transforms/tokenizers/published.h"

namespace onmt {
namespace {

std::map<std::string, std::vector<std::int64_t>> shapes_of(const ModelSpec& options) {
  const Vocabulary any(Tokens(kSpecialTokens.begin(), kSpecialTokens.end()));
  const auto model = ModelDescription{.options = options, .vocabularies = {any, any}}.make_model(
      at::kFloat, at::kMeta);
  std::map<std::string, std::vector<std::int64_t>> shapes;
  for (const ops::Parameter& parameter : model->parameters().all())
    shapes[parameter.name] = parameter.value.sizes().vec();
  return shapes;
}

// "hidden_size is 64, and 32 in the checkpoint" for each option that asks for other weights than
// the stored ones. Empty if they fit.
std::vector<std::string> shape_conflicts(const ModelSpec& stored, const ModelSpec& wanted) {
  if (stored == wanted) return {};
  const auto shapes = shapes_of(stored);
  if (shapes_of(wanted) == shapes) return {};
  const Json now = spec_values(wanted);
  std::vector<std::string> differences;
  std::vector<std::string> culprits;
  for (const auto& [key, difference] : spec_differences(stored, wanted)) {
    differences.push_back(difference);
    // The stored options with this one changed, and any further keys that it calls for.
    Json changed = now;
    changed.update(spec_values(stored));
    changed[key] = now.at(key);
    const ModelSpec alone = spec_from_json(changed);
    if (!alone.contradiction().empty() || shapes_of(alone) != shapes)
      culprits.push_back(difference);
  }
  return culprits.empty() ? differences : culprits;
}

void check_weights(const TrainOptions& options, const ModelDescription& stored,
                   const std::string& name) {
  const auto conflicts = shape_conflicts(stored.options, options.model);
  if (conflicts.empty()) return;
  throw UsageError(fmt::format(
      "override_opts: the weights of {} do not fit the recipe's model: {}. Remove that from the "
      "recipe, or switch override_opts off",
      name, fmt::join(conflicts, "; ")));
}

void check_transforms(const TrainOptions& options, const ModelDescription& stored,
                      const std::string& name) {
  PipelineSettings pipeline = options.data.translation_pipeline();
  // Which of its tags a corpus has does not change the model.
  pipeline.take_tags_from(stored.pipeline);
  pipeline.marks = stored.pipeline.marks;  // The transforms look for theirs in the vocabulary.

  if (const auto conflicts = describe_conflicts(stored, stored.options, pipeline);
      !conflicts.empty()) {
    if (!options.run.overrides_model && !options.run.updates_vocabulary) {
      throw UsageError(fmt::format(
          "train_from: the recipe prepares text in another way than {}: {}. Remove that to use the "
          "checkpoint's, or set override_opts or update_vocab",
          name, fmt::join(conflicts, "; ")));
    }
    log::info("The transforms are the recipe's: {}", fmt::join(conflicts, "; "));
  }
  if (options.run.keeps_subwords && lacks_subwords(stored, options.data)) {
    throw UsageError(fmt::format(
        "train_from: a corpus uses subwords, and {} has none of that kind; set update_vocab, with "
        "src_subword_model or learn_subwords",
        name));
  }
}

void check_tags(const DataOptions& data, const Vocabularies& vocabularies,
                const std::string& name) {
  for (const CorpusOptions& corpus : data.corpora) {
    if (corpus.pipeline.tokenizer().is_published) continue;
    for (const Side side : kSides) {
      for (const std::string& tag : corpus.pipeline.affixes(side)) {
        if (vocabularies[side].id_of(tag) != vocabularies[side].specials().unknown) continue;
        throw UsageError(fmt::format(
            "train_from: corpus {} has the tag '{:.80}', which {} does not know; set update_vocab",
            corpus.name, tag, name));
      }
    }
  }
}

void check_languages(const DataOptions& data) {
  std::set<std::string> start_tokens;
  std::set<Tokens> trained_pairs;
  std::map<std::string, Tokens> validated_pairs;
  for (const CorpusOptions& corpus : data.corpora) {
    const PublishedOptions published = PublishedOptions::from(corpus.pipeline.options);
    if (!published.needs_language(Side::target)) {
      if (corpus.pipeline.uses(kHuggingFaceTokenize) && !corpus.pipeline.uses(kPrompt) &&
          !published.target_language.empty() &&
          corpus.pipeline.affix(kPrefix, Side::source).empty()) {
        log::warning(
            "The tgt_lang of corpus {} chooses no token, as this model has none for languages; T5 "
            "takes an instruction in src_prefix",
            corpus.name);
      }
      continue;
    }
    try {
      const std::string source = published.language_token(Side::source);
      const std::string target = published.language_token(Side::target);
      log::info("Corpus {} is {}into {}", corpus.name, source.empty() ? "" : "from " + source + ' ',
                target);
      if (published.style() == TagStyle::language_starts) start_tokens.insert(target);
      if (corpus.is_validation()) {
        validated_pairs[corpus.name] = {source, target};
      } else {
        trained_pairs.insert({source, target});
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("corpus {}: {}", corpus.name, error.what()));
    }
  }
  for (const auto& [name, pair] : validated_pairs) {
    if (!trained_pairs.contains(pair))
      log::warning("No training corpus has the languages of {}; check its src_lang and tgt_lang",
                   name);
  }
  if (start_tokens.size() < 2) return;
  throw UsageError(
      fmt::format("tgt_lang: this model's decoder starts from its language, so a run has only one, "
                  "not {}; mBART-50 takes several",
                  fmt::join(start_tokens, " and ")));
}

void log_sources(const RunOptions& run, const RunState& state, const ModelDescription& stored,
                 const std::string& name) {
  Tokens parts{"weights"};
  if (!run.updates_vocabulary) parts.emplace_back("vocabulary");
  if (run.keeps_subwords && stored.pipeline.uses_subwords()) parts.emplace_back("subwords");
  if (run.inherits.moments) parts.emplace_back("optimizer state");
  if (run.inherits.step) parts.push_back(fmt::format("step {}", state.step));
  log::info("Starting a new run from {}, with its {}; all else is the recipe's", name,
            fmt::join(parts, ", "));
}

PreparedData prepare_updated(const TrainOptions& options, const ModelDescription& stored) {
  PreparedData data = options.run.keeps_subwords
                          ? prepare_new_run(options.data, stored.pipeline.subword_models)
                          : prepare_new_run(options.data);
  for (const Side side : kSides) {
    const Vocabulary& former = stored.vocabularies[side];
    const Vocabulary& updated = data.tokenization.vocabularies[side];
    const auto kept = std::ssize(kept_tokens(former, updated));
    log::info("update_vocab: {} {} tokens are kept, {} are new and {} are dropped", kept,
              side_name(side), updated.size() - kept, former.size() - kept);
  }
  return data;
}

}  // namespace

TensorFile open_train_from(const Path& model, bool accepts_outline) {
  const Path path = resolve_model_path(model, "train_from", accepts_outline);
  require_readable(path, "train_from");
  TensorFile file(path);
  require_whole_model(file);
  return file;
}

RunStart start_from(const TrainOptions& options, const Path& model) {
  const RunOptions& run = options.run;
  TensorFile checkpoint = open_train_from(model);
  const std::string name = checkpoint.name();
  ModelDescription stored = read_model_description(checkpoint);
  check_weights(options, stored, name);
  check_transforms(options, stored, name);
  if (!run.updates_vocabulary) check_tags(options.data, stored.vocabularies, name);
  check_languages(options.data);
  RunState state = RunState::start(options.seed);
  if (run.inherits.step) state.step = RunState::read(checkpoint).step;
  if (run.train_steps && *run.train_steps <= state.step) {
    throw UsageError(
        fmt::format("train_from: no steps remain, since {} is at step {} and train_steps is {}; it "
                    "counts from step 0, so raise it",
                    name, state.step, *run.train_steps));
  }
  log_sources(run, state, stored, name);
  std::optional<Vocabularies> former;
  if (run.updates_vocabulary) former = stored.vocabularies;
  return {.data = former ? prepare_updated(options, stored)
                         : prepare_resumed_run(
                               options.data, tokenization_of(std::move(stored), options.data), {}),
          .state = std::move(state),
          .checkpoint = std::move(checkpoint),
          .inherits = run.inherits,
          .is_of_other_run = true,
          .former_vocabularies = std::move(former)};
}

Tokenization tokenization_of(ModelDescription stored, const DataOptions& data) {
  const PublishedOptions published = PublishedOptions::from(data.translation_pipeline().options);
  return {.subword_models = std::move(stored.pipeline.subword_models),
          .vocabularies = published.with_start_token(stored.vocabularies)};
}

Tokenization open_updated_tokenization(const TrainOptions& options,
                                       const ModelDescription& stored) {
  const VocabularyOptions& vocabulary = options.data.vocabulary;
  const Vocabulary source = load_vocabulary(vocabulary, Side::source);
  return {.subword_models = options.run.keeps_subwords ? stored.pipeline.subword_models
                                                       : load_subword_models(options.data),
          .vocabularies = {source,
                           vocabulary.shared ? source : load_vocabulary(vocabulary, Side::target)}};
}

bool lacks_subwords(const ModelDescription& stored, const DataOptions& data) {
  return std::ranges::any_of(kSides, [&](Side side) {
    const SubwordType type = data.subwords ? data.subwords->files[side].type : SubwordType::none;
    const SharedSubwordModel& model = stored.pipeline.subword_models[side];
    return type != SubwordType::none && (!model || model->type() != type);
  });
}

}  // namespace onmt
