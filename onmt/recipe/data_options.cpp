#include "onmt/recipe/data_options.h"

#include <algorithm>

#include "data/errors.h"
#include "data/manifest.h"
#include "data/paths.h"
#include "onmt/log/log.h"
#include "onmt/recipe/settings.h"

namespace onmt {
namespace {

constexpr std::string_view kFlagStyleCorpus = "train";
constexpr std::size_t kFlagStyleMaxWords = 50;
constexpr std::size_t kDefaultMaxTokens = 192;
constexpr std::size_t kDefaultVocabularySize = 32768;
constexpr int kDefaultSubwords = 32000;
constexpr int kSpareTokens = 8;

// `own` holds the corpus's keys, which replace those of `top`.
PipelineSettings pipeline_settings(const Settings& own, const Settings& top) {
  const auto chosen = [&](std::string_view key) -> const Settings& {
    return own.has(key) ? own : top;
  };
  const auto prefix = [&](std::string_view key) {
    return split_tokens(chosen(key).text_or(key, ""));
  };
  PipelineSettings pipeline{.max_tokens = {top.count_or("src_seq_length", kDefaultMaxTokens),
                                           top.count_or("tgt_seq_length", kDefaultMaxTokens)}};
  if (chosen("transforms").has("transforms")) {
    pipeline.transforms = chosen("transforms").words("transforms");
  }
  if (pipeline.uses(kPrefix)) pipeline.prefixes = {prefix("src_prefix"), prefix("tgt_prefix")};
  if (std::ranges::count(pipeline.transforms, kTokenize) +
          std::ranges::count(pipeline.transforms, kSentencePiece) >
      1) {
    throw UsageError(
        "transforms: the text would be cut into subwords twice; list tokenize or "
        "sentencepiece once");
  }
  return pipeline;
}

BothSides<Path> path_pair(const Settings& settings, std::string_view source,
                          std::string_view target, std::string_view place) {
  if (!settings.has(source) || !settings.has(target)) {
    throw UsageError(fmt::format("{} needs both {} and {}", place, source, target));
  }
  return {.source = settings.text(source), .target = settings.text(target)};
}

void read_recipe_corpora(const Recipe& recipe, DataOptions& data) {
  for (const auto& [name, place, own] : recipe.corpora) {
    if (!is_valid_utf8(name)) throw UsageError(fmt::format("{}: not valid UTF-8", place));
    data.corpora.push_back(
        {.name = name,
         .paths = path_pair(own, "path_src", "path_tgt", fmt::format("{}: corpus {}", place, name)),
         .weight = own.real("weight"),
         .pipeline = pipeline_settings(own, recipe.settings)});
  }
}

void read_flag_corpora(const Settings& settings, DataOptions& data) {
  const std::string_view place = "flag-style preprocessing";
  if (!settings.has("save_data")) throw UsageError(fmt::format("{} needs save_data", place));
  data.style = DataStyle::flags;
  data.corpora.push_back({.name = std::string(kFlagStyleCorpus),
                          .paths = path_pair(settings, "train_src", "train_tgt", place),
                          .max_words = {settings.count_or("src_seq_length", kFlagStyleMaxWords),
                                        settings.count_or("tgt_seq_length", kFlagStyleMaxWords)},
                          .pipeline = pipeline_settings({}, settings)});
  if (settings.has("valid_src") || settings.has("valid_tgt")) {
    data.corpora.push_back({.name = std::string(kValidCorpus),
                            .paths = path_pair(settings, "valid_src", "valid_tgt", place),
                            .pipeline = data.corpora[0].pipeline});
  }
  for (const OptionGroup& group : option_groups()) {
    if (group.commands != std::vector{Command::preprocess, Command::train}) continue;
    for (const OptionSpec& option : group.options) {
      const std::string name(option.name);
      // The files on disk depend on share_vocab, so a preset chosen later must not change it.
      if ((settings.is_given(name) && name != "save_data" && name != "preset") ||
          name == "share_vocab") {
        data.for_manifest[name] = settings.words(name);
      }
    }
  }
}

void read_prefix_corpora(Settings& settings, DataOptions& data) {
  data.style = DataStyle::prefix;
  data.save_data = settings.text("data");
  const Path path = manifest_path(data.save_data);
  if (!path_exists(path)) {
    throw UsageError(
        fmt::format("data: {} is missing; give the save_data of an earlier "
                    "onmt-preprocess, or list corpora under data in a recipe",
                    path.string()));
  }
  const Manifest manifest = read_manifest(data.save_data);
  if (manifest.options.empty()) {
    throw UsageError(
        fmt::format("data: {} was made from a recipe; train with -config and that "
                    "recipe",
                    data.save_data.string()));
  }
  for (const auto& [name, words] : manifest.options) {
    const OptionSpec* option = find_option(Command::train, name);
    if (option == nullptr) {
      throw DataError(
          fmt::format("{} sets '{}', which this release lacks; upgrade", path.string(), name));
    }
    settings.set(*option, words, Origin::manifest, path.string());
  }
  for (const CorpusRecord& record : manifest.corpora) {
    data.corpora.push_back({.name = record.name, .pipeline = pipeline_settings({}, settings)});
  }
}

void read_corpora(Recipe& recipe, DataOptions& data) {
  Settings& settings = recipe.settings;
  const bool has_flags =
      std::ranges::any_of(Words{"train_src", "train_tgt", "valid_src", "valid_tgt"},
                          [&](const std::string& key) { return settings.has(key); });
  const bool has_prefix = settings.has("data");
  if (has_flags && (has_prefix || !recipe.corpora.empty())) {
    throw UsageError("give either data, or train_src and its siblings, not both");
  }
  data.save_data = settings.text_or("save_data", settings.text_or("save_model", "model") + "_data");
  if (has_prefix && recipe.command == Command::train) {
    read_prefix_corpora(settings, data);
  } else if (has_flags) {
    read_flag_corpora(settings, data);
  } else {
    read_recipe_corpora(recipe, data);
  }
  if (!data.save_data.has_filename()) {
    throw UsageError(
        fmt::format("save_data is a prefix, not a folder; try {}data", data.save_data.string()));
  }
  if (std::ranges::none_of(data.corpora, &CorpusOptions::is_trained_on)) {
    throw UsageError(
        "there is no training corpus; give -config with a recipe whose data lists one "
        "with a positive weight and a name other than valid, or see -help");
  }
}

bool any_uses(const DataOptions& data, std::string_view transform) {
  return std::ranges::any_of(
      data.corpora, [&](const CorpusOptions& corpus) { return corpus.pipeline.uses(transform); });
}

SubwordOptions subword_options(const Settings& settings, const DataOptions& data) {
  const bool tokenizes = any_uses(data, kTokenize);
  const bool is_given = settings.has("src_subword_model");
  SubwordOptions subwords{.learn = settings.boolean("learn_subwords") || (tokenizes && !is_given)};
  if (!is_given && !subwords.learn) {
    throw UsageError(
        "the sentencepiece transform needs src_subword_model or learn_subwords; the "
        "tokenize transform needs neither");
  }
  subwords.models.source = settings.text_or(
      "src_subword_model", with_suffix(data.save_data, ".subwords.model").string());
  subwords.models.target = settings.text_or("tgt_subword_model", subwords.models.source.string());
  if (subwords.learn && subwords.models.target != subwords.models.source) {
    throw UsageError(
        "tgt_subword_model: a learned model serves both sides; remove this key, or "
        "give two existing models");
  }
  if (settings.has("learn_subwords_size") || !tokenizes) {
    subwords.size = static_cast<int>(settings.count_or("learn_subwords_size", kDefaultSubwords));
  }
  return subwords;
}

// Sorted, so that ids do not depend on the order of the corpora.
Tokens collect_tags(const DataOptions& data) {
  Tokens tags;
  for (const CorpusOptions& corpus : data.corpora) {
    const auto& [source, target] = corpus.pipeline.prefixes;
    tags.insert(tags.end(), source.begin(), source.end());
    tags.insert(tags.end(), target.begin(), target.end());
  }
  std::ranges::sort(tags);
  tags.erase(std::ranges::unique(tags).begin(), tags.end());
  if (const auto special = std::ranges::find_if(tags, is_special_token); special != tags.end()) {
    throw UsageError(fmt::format("the prefix '{}' is a special token; choose another", *special));
  }
  return tags;
}

VocabularyOptions vocabulary_options(const Settings& settings, const DataOptions& data) {
  const bool tokenizes = any_uses(data, kTokenize);
  const auto file = [&](const std::string& side) -> Path {
    return settings.text_or(side + "_vocab",
                            with_suffix(data.save_data, ".vocab." + side).string());
  };
  const auto limits = [&](const std::string& side) -> VocabularyLimits {
    return {
        .max_size = settings.count_or(side + "_vocab_size", tokenizes ? 0 : kDefaultVocabularySize),
        .min_frequency = settings.count(side + "_words_min_frequency"),
        .size_multiple = settings.count("vocab_size_multiple")};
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
  for (int spare = 0; tokenizes && spare < kSpareTokens; ++spare) {
    vocabulary.reserved.push_back(fmt::format("<spare_{}>", spare));
  }
  if (!shared && vocabulary.files.source == vocabulary.files.target) {
    throw UsageError("src_vocab and tgt_vocab are the same file; set share_vocab, or name two");
  }
  return vocabulary;
}

void warn_of_idle_options(const Recipe& recipe, const DataOptions& data) {
  const auto warn = [&](const Words& keys, std::string_view reason) {
    for (const std::string& key : keys) {
      const auto gives = [&](const CorpusSettings& corpus) { return corpus.settings.has(key); };
      if (recipe.settings.is_given(key) || std::ranges::any_of(recipe.corpora, gives)) {
        log::warning("{} has no effect: {}", key, reason);
      }
    }
  };
  if (data.style == DataStyle::recipe && !any_uses(data, kFilterTooLong)) {
    warn({"src_seq_length", "tgt_seq_length"}, "filtertoolong is not in transforms");
  }
  if (!any_uses(data, kPrefix)) warn({"src_prefix", "tgt_prefix"}, "prefix is not in transforms");
  if (!data.subwords) {
    warn({"src_subword_model", "tgt_subword_model", "learn_subwords", "learn_subwords_size"},
         "neither tokenize nor sentencepiece is in transforms");
  } else if (!data.subwords->learn) {
    warn({"learn_subwords_size"}, "the subword model is given, not learned");
  }
  if (data.vocabulary.shared) {
    warn({"tgt_vocab", "tgt_vocab_size", "tgt_words_min_frequency"},
         "share_vocab uses the source's");
  }
  if (data.style == DataStyle::prefix) warn({"save_data"}, "data names the shards");
}

}  // namespace

const PipelineSettings& DataOptions::translation_pipeline() const {
  auto chosen = std::ranges::find_if(corpora, [](const CorpusOptions& corpus) {
    return corpus.is_trained_on() && corpus.pipeline.uses_subwords();
  });
  if (chosen == corpora.end())
    chosen = std::ranges::find_if(corpora, &CorpusOptions::is_trained_on);
  return chosen->pipeline;
}

DataOptions data_options(Recipe& recipe) {
  DataOptions data;
  read_corpora(recipe, data);
  const Settings& settings = recipe.settings;
  data.shard_size = settings.count("shard_size");
  data.overwrite = settings.boolean("overwrite");
  const Tokens tags = collect_tags(data);
  for (CorpusOptions& corpus : data.corpora) corpus.pipeline.tags = tags;
  if (any_uses(data, kTokenize) || any_uses(data, kSentencePiece)) {
    data.subwords = subword_options(settings, data);
  }
  data.vocabulary = vocabulary_options(settings, data);
  warn_of_idle_options(recipe, data);
  return data;
}

}  // namespace onmt
