#include "onmt/preprocess/options/data_options.h"

#include <algorithm>
#include <iterator>
#include <thread>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/options/corpus_options.h"
#include "onmt/recipe/compat/foreign_options.h"
#include "onmt/preprocess/options/transform_options.h"
#include "onmt/preprocess/options/vocabulary_options.h"

namespace onmt {
namespace {

constexpr unsigned kMostDefaultThreads = 8;

// Sorted, so that ids do not depend on the order of the corpora.
Tokens collect_tags(const DataOptions& data) {
  Tokens tags;
  for (const CorpusOptions& corpus : data.corpora) {
    for (const Side side : kSides) {
      std::ranges::copy(corpus.pipeline.prefixes[side], std::back_inserter(tags));
      std::ranges::copy(corpus.pipeline.suffixes[side], std::back_inserter(tags));
    }
  }
  std::ranges::sort(tags);
  tags.erase(std::ranges::unique(tags).begin(), tags.end());
  if (const auto special = std::ranges::find_if(tags, is_special_token); special != tags.end()) {
    throw UsageError(
        fmt::format("the prefix or suffix '{}' is a special token; choose another", *special));
  }
  return tags;
}

std::vector<IdleOptions> idle_options(const Recipe& recipe, const DataOptions& data) {
  std::vector<IdleOptions> idle = idle_transform_options(data);
  const auto any_is = [&](CorpusFormat format) {
    return std::ranges::any_of(
        data.corpora, [&](const CorpusOptions& corpus) { return corpus.input.format == format; });
  };
  if (!any_is(CorpusFormat::tsv)) {
    idle.push_back({"tsv_columns tsv_header tsv_quotes tsv_delimiter", "it is for path_tsv"});
    if (!any_is(CorpusFormat::tmx) && !data.any_uses(kNormalize)) {
      idle.push_back({"src_lang tgt_lang", "only path_tmx, path_tsv and normalize use it"});
    }
  }
  idle.push_back(overruled_target_options(recipe.settings, data.vocabulary));
  if (data.style != DataStyle::flags) {
    idle.push_back({"train_ids filter_valid", "it is for onmt-preprocess with train_src"});
  } else if (!recipe.settings.has("valid_src")) {
    idle.push_back({"filter_valid", "there is no valid_src"});
  }
  if (data.style != DataStyle::prefix && recipe.command == Command::train) {
    idle.push_back(
        {"data_ids data_weights", "it is for -data PREFIX; a recipe's corpus has a weight"});
  }
  if (data.style == DataStyle::prefix) {
    idle.push_back({"save_data", "data names the shards"});
  } else if (!data.valid_split) {
    idle.push_back({"valid_split_seed", "valid_split is 0"});
  }
  return idle;
}

void warn_of_idle_options(const Recipe& recipe, const DataOptions& data) {
  const auto warn = [&](const Settings& settings, const DataOptions& scope,
                        const std::string& place) {
    for (const auto& [keys, reason] : idle_options(recipe, scope)) {
      for (const std::string& key : split_tokens(keys)) {
        if (settings.is_given(key)) log::warning("{}{} has no effect: {}", place, key, reason);
      }
    }
  };
  warn(recipe.settings, data, "");
  // A corpus's own keys are judged by that corpus alone.
  for (std::size_t at = 0; data.style == DataStyle::recipe && at < recipe.corpora.size(); ++at) {
    warn(recipe.corpora[at].settings, {.corpora = {data.corpora[at]}},
         fmt::format("data.{}.", data.corpora[at].name));
  }
}

}  // namespace

PipelineSettings DataOptions::translation_pipeline() const {
  auto chosen = std::ranges::find_if(corpora, [](const CorpusOptions& corpus) {
    return corpus.is_trained_on() && corpus.pipeline.tokenizes();
  });
  if (chosen == corpora.end())
    chosen = std::ranges::find_if(corpora, &CorpusOptions::is_trained_on);
  return chosen->pipeline.for_translation();
}

bool DataOptions::any_uses(std::string_view transform) const {
  return std::ranges::any_of(
      corpora, [&](const CorpusOptions& corpus) { return corpus.pipeline.uses(transform); });
}

DataOptions data_options(Recipe& recipe) {
  note_obsolete_options(recipe);
  DataOptions data;
  read_corpora(recipe, data);
  const Settings& settings = recipe.settings;
  data.shard_size = settings.count("shard_size");
  data.overwrite = settings.boolean("overwrite");
  data.pretokenizes = settings.boolean("pretokenize");
  data.threads = settings.count("num_threads");
  if (data.threads == 0) {
    data.threads = std::clamp(std::thread::hardware_concurrency(), 1U, kMostDefaultThreads);
  }
  const Tokens tags = collect_tags(data);
  for (CorpusOptions& corpus : data.corpora) corpus.pipeline.tags = tags;
  data.subwords = subword_options(settings, data);
  data.vocabulary = vocabulary_options(settings, data, tags);
  warn_of_idle_options(recipe, data);
  return data;
}

PreprocessOptions preprocess_options(Recipe& recipe) {
  PreprocessOptions options{.data = data_options(recipe),
                            .dumps_samples = recipe.settings.boolean("dump_samples")};
  if (!recipe.settings.has("dump")) return options;
  const std::string& name = recipe.settings.text("dump");
  Tokens names;
  for (const CorpusOptions& corpus : options.data.corpora) names.push_back(corpus.name);
  if (std::ranges::count(names, name) == 0) {
    throw UsageError(
        fmt::format("dump: there is no corpus '{:.80}'; data has {}", name, join_tokens(names)));
  }
  if (options.dumps_samples) log::warning("dump_samples has no effect: dump does no more");
  options.dumped_corpus = name;
  return options;
}

}  // namespace onmt
