// Inherits the checkpoint's transforms, subword models and vocabulary options.

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/base/text.h"
#include "onmt/log/log.h"
#include "onmt/recipe/option_table.h"
#include "onmt/recipe/train_from/recipe_merger.h"
#include "transforms/pipeline_json.h"
#include "transforms/tokenizers/language_tokens.h"

namespace onmt {
namespace {

// The recipe's transforms that translation would use, from the top level and from every corpus.
PipelineSettings named_transforms(const Recipe& recipe) {
  PipelineSettings named{.transforms = recipe.settings.words_or_none("transforms")};
  for (const CorpusSettings& corpus : recipe.corpora) {
    std::ranges::copy(corpus.settings.words_or_none("transforms"),
                      std::back_inserter(named.transforms));
  }
  return named.for_translation();
}

// A recipe that names only filters and noise gets the checkpoint's transforms before them.
void inherit_transforms(RecipeMerger& merger) {
  Settings& top = merger.recipe.settings;
  const Tokens& inherited = merger.checkpoint.pipeline.transforms;
  const bool wants_none = top.has("transforms") && top.words("transforms").empty();
  if (inherited.empty() || wants_none || !named_transforms(merger.recipe).transforms.empty())
    return;
  const auto put_first = [&](Settings& settings) {
    Words names = inherited;
    std::ranges::copy(settings.words_or_none("transforms"), std::back_inserter(names));
    const Origin origin =
        settings.has("transforms") ? settings.origin("transforms") : Origin::preset;
    settings.set(*find_option(Command::train, "transforms"), names, origin, merger.checkpoint.name);
  };
  put_first(top);
  for (CorpusSettings& corpus : merger.recipe.corpora) {
    if (corpus.settings.has("transforms")) put_first(corpus.settings);
  }
  merger.has_taken_transforms = true;
  merger.taken.push_back("transforms " + join_tokens(inherited));
}

void inherit_transform_options(RecipeMerger& merger) {
  const CheckpointOptions& checkpoint = merger.checkpoint;
  const std::map<std::string, std::string> options =
      inherited_options(checkpoint.pipeline, named_transforms(merger.recipe),
                        [&](const std::string& key) { return merger.states(key); });
  for (const auto& [key, value] : options) {
    if (!checkpoint.is_of_this_run) {
      if (!value.empty()) merger.set(key, {value});
    } else if (checkpoint.options.contains(key)) {
      // The stored pipeline is that of one corpus, whose own keys must not spread to the others.
      // So the value is taken from the run's top-level options.
      merger.set(key, checkpoint.options.at(key));
    }
  }
}

void inherit_share_vocab(RecipeMerger& merger) {
  const Settings& settings = merger.recipe.settings;
  const Words stored{merger.checkpoint.has_one_vocabulary ? "true" : "false"};
  if (settings.boolean("update_vocab")) {
    if (!settings.is_given("share_vocab")) merger.set("share_vocab", stored);
    return;
  }
  if (settings.is_given("share_vocab") && merger.differs("share_vocab", stored)) {
    log::warning("share_vocab has no effect: without update_vocab, the vocabulary is that of {}",
                 merger.checkpoint.name);
  }
  // It ranks as a flag, so that the manifest of flag-style shards cannot replace it.
  merger.set("share_vocab", stored, Origin::flag);
}

// An OPUS-MT model with several target languages takes a corpus's tgt_lang as its prefix. A run
// that began without prefixes goes on without them.
void tag_corpora_by_language(RecipeMerger& merger) {
  const PipelineSettings& stored = merger.checkpoint.pipeline;
  if (!stored.uses(kMarian) || stored.tags.empty() ||
      (merger.checkpoint.is_of_this_run && stored.affix(kPrefix, Side::source).empty()))
    return;
  for (CorpusSettings& corpus : merger.recipe.corpora) {
    const Settings all = merger.recipe.settings.overridden_by(corpus.settings);
    // A released recipe may have tgt_lang at its top for a transform, and its tags in its lines.
    const bool names_language = corpus.settings.is_given("tgt_lang") ||
                                (all.has("tgt_lang") && all.origin("tgt_lang") == Origin::flag);
    if (!names_language || all.is_given("src_prefix")) continue;
    corpus.settings.set(*find_option(Command::train, "src_prefix"),
                        {choose_language_token(stored.tags, all.text("tgt_lang"), "tgt_lang")},
                        Origin::preset, corpus.place);
  }
}

void add_missing(const Tokens& tokens, Tokens& list) {
  for (const std::string& token : tokens) {
    if (std::ranges::count(list, token) == 0) list.push_back(token);
  }
}

}  // namespace

void inherit_tokenization(RecipeMerger& merger) {
  const Settings& settings = merger.recipe.settings;
  if (merger.checkpoint.pipeline.tokenizer().is_published && settings.boolean("update_vocab")) {
    throw UsageError(
        "update_vocab: a published model keeps its tokenizer's vocabulary; onmt-model trim makes "
        "that smaller");
  }
  inherit_transforms(merger);
  tag_corpora_by_language(merger);
  inherit_transform_options(merger);
  inherit_share_vocab(merger);
  if (!merger.states("decoder_start_token"))
    merger.set("decoder_start_token", {merger.checkpoint.start_token});
  const CheckpointOptions& checkpoint = merger.checkpoint;
  const bool provides_subwords = checkpoint.is_of_this_run
                                     ? checkpoint.options.contains("src_subword_model")
                                     : checkpoint.pipeline.uses_subwords();
  // The checkpoint's path stands in for a subword model. It is never opened as one, and only tells
  // the checks that no model needs to be given or learned.
  if (provides_subwords && !settings.has("src_subword_model") &&
      !settings.has("tgt_subword_model") && !settings.boolean("learn_subwords")) {
    merger.set("src_subword_model", settings.words("train_from"));
  }
}

void complete_tokenization(const RecipeMerger& merger, TrainOptions& options) {
  const Settings& settings = merger.recipe.settings;
  const PipelineSettings& stored = merger.checkpoint.pipeline;
  DataOptions& data = options.data;
  // The model still knows the tags that the new corpora do not use.
  add_missing(stored.tags, data.vocabulary.reserved);
  for (CorpusOptions& corpus : data.corpora) {
    add_missing(stored.tags, corpus.pipeline.tags);
    std::ranges::sort(corpus.pipeline.tags);
    corpus.pipeline.marks.complete_from(stored.marks);
  }
  if (!stored.marks.follows_opennmt_py) add_missing(stored.marks.all(), data.vocabulary.reserved);
  if (!options.run.updates_vocabulary) return;
  const bool has_stand_in =
      settings.has("src_subword_model") && !settings.is_given("src_subword_model");
  options.run.keeps_subwords = data.subwords && has_stand_in;
  if (!options.run.keeps_subwords && !merger.has_taken_transforms) return;
  // onmt-preprocess reads no checkpoint, so it cuts the text differently, and its vocabulary under
  // save_data would be the wrong one. The run counts its own, beside its checkpoints.
  for (const Side side : kSides) {
    const std::string name = side_name(data.vocabulary.shared ? Side::source : side);
    if (!settings.has(name + "_vocab"))
      data.vocabulary.files[side] = with_suffix(options.run.save_model, ".vocab." + name);
  }
}

}  // namespace onmt
