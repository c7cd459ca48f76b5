#include "onmt/recipe/data_options.h"

#include <algorithm>
#include <iterator>
#include <thread>

#include "data/errors.h"
#include "data/paths.h"
#include "onmt/log/log.h"
#include "onmt/recipe/corpus_options.h"
#include "onmt/recipe/transform_options.h"

namespace onmt {
namespace {

constexpr std::size_t kDefaultVocabularySize = 32768;
constexpr int kSpareTokens = 8;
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

VocabularyOptions vocabulary_options(const Settings& settings, const DataOptions& data) {
  const bool tokenizes = data.any_uses(kTokenize);
  const auto file = [&](const std::string& side) -> Path {
    return settings.text_or(side + "_vocab",
                            with_suffix(data.save_data, ".vocab." + side).string());
  };
  const auto limits = [&](const std::string& side) -> VocabularyLimits {
    return {
        .max_size = settings.count_or(side + "_vocab_size", tokenizes ? 0 : kDefaultVocabularySize),
        .min_frequency = settings.count(side + "_words_min_frequency"),
        .size_multiple = settings.count("vocab_size_multiple"),
        .size_is_default = !settings.has(side + "_vocab_size")};
  };
  const bool shared = settings.boolean("share_vocab");
  const std::string target = shared ? "src" : "tgt";
  VocabularyOptions vocabulary{
      .files = {file("src"), file(target)},
      .limits = {limits("src"), limits(target)},
      .shared = shared,
      .files_are_inputs = {data.style == DataStyle::flags && settings.has("src_vocab"),
                           data.style == DataStyle::flags && settings.has(target + "_vocab")},
      .sample_pairs =
          static_cast<std::uint64_t>(std::max<std::int64_t>(settings.integer("n_sample"), 0)),
      .reserved = collect_tags(data)};
  if (data.any_uses(kTokenMask)) vocabulary.reserved.emplace_back(kMaskToken);
  for (int spare = 0; tokenizes && spare < kSpareTokens; ++spare) {
    vocabulary.reserved.push_back(fmt::format("<spare_{}>", spare));
  }
  if (!shared && vocabulary.files.source == vocabulary.files.target) {
    throw UsageError("src_vocab and tgt_vocab are the same file; set share_vocab, or name two");
  }
  return vocabulary;
}

std::vector<IdleOptions> idle_options(const DataOptions& data) {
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
  if (data.vocabulary.shared) {
    idle.push_back(
        {"tgt_vocab tgt_vocab_size tgt_words_min_frequency", "share_vocab uses the source's"});
  }
  if (data.style == DataStyle::prefix) {
    idle.push_back({"save_data", "data names the shards"});
  } else if (!data.valid_split) {
    idle.push_back({"valid_split_seed", "valid_split is 0"});
  }
  return idle;
}

void warn_of_idle_options(const Recipe& recipe, const DataOptions& data) {
  const auto warn = [](const Settings& settings, const DataOptions& scope,
                       const std::string& place) {
    for (const auto& [keys, reason] : idle_options(scope)) {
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
  data.vocabulary = vocabulary_options(settings, data);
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
