#include "onmt/preprocess/options/data_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <thread>
#include <utility>

#include "data/base/errors.h"
#include "data/options/fields.h"
#include "onmt/log/log.h"
#include "onmt/preprocess/options/readers.h"

namespace onmt {
namespace {

constexpr unsigned kMostDefaultThreads = 8;

Fields<DataOptions> data_fields() {
  using namespace option_kinds;
  return {
      path("data", "",
           "In a recipe, the corpora by name. For onmt-train it may instead be the save_data "
           "prefix of a flag-style onmt-preprocess."),
      path("save_data", "",
           "Prefix of the shards, the manifest and what is learned from them. Unset: save_model "
           "with _data appended."),
      field("overwrite", &DataOptions::overwrite,
            "Let onmt-preprocess replace the vocabulary and a learned subword model. onmt-train "
            "never does."),
      integer("valid_split", "0", {.max = 100000},
              "Hold out this many pairs of the first training corpus for validation. Copies of "
              "them are removed from all training corpora."),
      integer("valid_split_seed", "0", {}, "Decides which pairs valid_split holds out."),
      field("shard_size", &DataOptions::shard_size, "Pairs per shard; 0 is one shard per corpus."),
      field("pretokenize", &DataOptions::pretokenizes,
            "Store ids beside the shards, so that training need not transform text. The batches "
            "are the same."),
      field("num_threads", &DataOptions::threads, {.max = 64},
            "Threads for preprocessing; 0 is one per core, up to 8. No result depends on it.")};
}

Fields<PreprocessOptions> inspection_fields() {
  return {field("dump", &PreprocessOptions::dumped_corpus,
                "Print this corpus's stored pairs as TSV, and do nothing else."),
          field("dump_samples", &PreprocessOptions::dumps_samples,
                "Print ten pairs of each corpus as the model will see them, and write the first "
                "n_sample, or 1000, to sample/NAME.sample.src and .tgt beside save_data.")};
}

// The prefix and suffix tokens of all corpora. They are sorted, so that their ids do not depend on
// the order of the corpora.
Tokens collect_tags(const DataOptions& data) {
  Tokens tags;
  for (const CorpusOptions& corpus : data.corpora) {
    if (corpus.pipeline.tokenizer().is_published) continue;
    for (const Side side : kSides)
      std::ranges::copy(corpus.pipeline.affixes(side), std::back_inserter(tags));
  }
  std::ranges::sort(tags);
  tags.erase(std::ranges::unique(tags).begin(), tags.end());
  if (const auto special = std::ranges::find_if(tags, is_special_token); special != tags.end()) {
    throw UsageError(
        fmt::format("the prefix or suffix '{}' is a special token; choose another", *special));
  }
  return tags;
}

// The options of formats that no corpus has, and the languages if nothing reads them.
void add_idle_format_options(const DataOptions& data, std::vector<IdleOptions>& idle) {
  std::set<std::string_view> formats_with_languages;
  for (const CorpusFormat* format : corpus_formats()) {
    const std::string_view path_key = format->path_options.front().name;
    if (format->uses_languages) formats_with_languages.insert(path_key);
    const auto has_format = [&](const CorpusOptions& corpus) {
      return corpus.input.format == format;
    };
    if (std::ranges::any_of(data.corpora, has_format)) continue;
    for (const OptionSpec& option : format->own_options)
      idle.push_back({std::string(option.name), fmt::format("it is for {}", path_key)});
  }
  const auto has_markup = [](const CorpusOptions& corpus) {
    return corpus.input.format->has_markup;
  };
  if (std::ranges::none_of(data.corpora, has_markup))
    idle.push_back(
        {"keep_markup", "it is for path_tmx and path_xliff; other text always keeps its own"});
  if (std::ranges::none_of(data.corpora, [](const CorpusOptions& corpus) {
        return corpus.input.format->uses_languages || corpus.pipeline.reads_option("src_lang") ||
               corpus.pipeline.uses(kMarian);
      })) {
    idle.push_back(
        {"src_lang tgt_lang", fmt::format("only {}, normalize and published models use it",
                                          fmt::join(formats_with_languages, ", "))});
  }
}

// All options that would have no effect if they were given.
std::vector<IdleOptions> idle_options(const Recipe& recipe, const DataOptions& data) {
  std::vector<IdleOptions> idle = idle_transform_options(data);
  add_idle_format_options(data, idle);
  idle.push_back(overruled_target_options(recipe.settings, data.vocabulary));
  if (data.style != DataStyle::flags) {
    idle.push_back({"train_ids filter_valid train_align valid_align",
                    "it is for onmt-preprocess with train_src"});
  } else if (!recipe.settings.has("valid_src")) {
    idle.push_back({"filter_valid valid_align", "there is no valid_src"});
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

std::vector<OptionSpec> data_rows() {
  std::vector<OptionSpec> rows = data_fields().options();
  const std::vector<OptionSpec> shared = shared_corpus_rows();
  rows.insert(std::ranges::find(rows, "valid_split", &OptionSpec::name), shared.begin(),
              shared.end());
  return rows;
}

std::vector<OptionSpec> inspection_rows() {
  return inspection_fields().options();
}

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
  // Only now, because read_corpora may have added options from a manifest.
  data = data_fields().read(settings, std::move(data));
  if (data.threads == 0) {
    data.threads = std::clamp(std::thread::hardware_concurrency(), 1U, kMostDefaultThreads);
  }
  const Tokens tags = collect_tags(data);
  Marks marks;
  for (const CorpusOptions& corpus : data.corpora) marks.complete_from(corpus.pipeline.marks);
  marks.check();
  for (CorpusOptions& corpus : data.corpora) {
    corpus.pipeline.tags = tags;
    corpus.pipeline.marks = marks;
  }
  data.subwords = subword_options(settings, data);
  data.vocabulary = vocabulary_options(settings, data, tags);
  warn_of_idle_options(recipe, data);
  return data;
}

PreprocessOptions preprocess_options(Recipe& recipe) {
  PreprocessOptions options =
      inspection_fields().read(recipe.settings, {.data = data_options(recipe)});
  if (has_planned_preset(recipe.settings) && options.data.subwords &&
      options.data.subwords->learn && !options.data.subwords->size) {
    log::warning(
        "preset auto fits the vocabulary to time_budget only if onmt-train learns the subwords; "
        "run that alone, or set learn_subwords_size");
  }
  if (!options.dumped_corpus) return options;
  const std::string& name = *options.dumped_corpus;
  Tokens names;
  for (const CorpusOptions& corpus : options.data.corpora) names.push_back(corpus.name);
  if (std::ranges::count(names, name) == 0) {
    throw UsageError(
        fmt::format("dump: there is no corpus '{:.80}'; data has {}", name, join_tokens(names)));
  }
  if (options.dumps_samples) log::warning("dump_samples has no effect: dump does no more");
  return options;
}

}  // namespace onmt
