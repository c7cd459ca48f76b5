#include "onmt/recipe/corpus_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "data/errors.h"
#include "data/input/languages.h"
#include "data/paths.h"
#include "data/storage/manifest.h"
#include "onmt/recipe/common_options.h"
#include "onmt/recipe/transform_options.h"

namespace onmt {
namespace {

constexpr std::string_view kFlagStyleCorpus = "train";
constexpr std::size_t kFlagStyleMaxWords = 50;
constexpr double kLeastWeight = 1e-6;

TsvFormat tsv_format(const Settings& settings, std::string_view place) {
  TsvFormat format{.columns = settings.words_or_none("tsv_columns")};
  if (!format.columns.empty() && format.columns.size() != 2) {
    throw UsageError(fmt::format("{}: tsv_columns takes two columns, as in [2, 3]", place));
  }
  if (settings.has("tsv_header")) format.has_header = settings.boolean("tsv_header");
  if (settings.has("tsv_quotes")) format.has_quotes = settings.boolean("tsv_quotes");
  const std::string delimiter = settings.text_or("tsv_delimiter", "");
  if (delimiter == "tab") format.delimiter = '\t';
  if (delimiter == "comma") format.delimiter = ',';
  if (delimiter == "semicolon") format.delimiter = ';';
  return format;
}

// `keys` name its files.
CorpusOptions corpus_from(std::string_view name, const Settings& settings, const Words& keys,
                          std::string_view place) {
  CorpusOptions corpus{.name = std::string(name),
                       .input = {.text = text_format(settings)},
                       .path_keys = keys,
                       .removes_duplicates = name != kValidCorpus && settings.boolean("dedupe"),
                       .pipeline = pipeline_settings(settings)};
  for (const std::string& key : keys) {
    if (!settings.has(key)) {
      throw UsageError(fmt::format("{} needs both {} and {}", place, keys.front(), keys.back()));
    }
    const std::string& path = settings.text(key);
    corpus.input.files.emplace_back(path == "-" ? kStandardInputPath : path);
  }
  return corpus;
}

void read_single_file(const Settings& settings, std::string_view place, CorpusInput& input) {
  input.languages = {settings.text_or("src_lang", ""), settings.text_or("tgt_lang", "")};
  input.format = settings.has("path_tsv") ? CorpusFormat::tsv : CorpusFormat::tmx;
  if (input.format == CorpusFormat::tsv) {
    input.tsv = tsv_format(settings, place);
    return;
  }
  const auto& [source, target] = input.languages;
  if (source.empty() || target.empty() || match_language(source, target) == LanguageMatch::exact) {
    throw UsageError(
        fmt::format("{}: path_tmx needs src_lang and tgt_lang, and they must differ", place));
  }
}

CorpusOptions recipe_corpus(const CorpusSettings& entry, const Settings& top) {
  if (!is_valid_utf8(entry.name)) throw UsageError(fmt::format("{}: not valid UTF-8", entry.place));
  const Settings& own = entry.settings;
  const Settings settings = top.overridden_by(own);
  const std::string place = fmt::format("{}: corpus {}", entry.place, entry.name);
  std::vector<Words> forms{{"path_src", "path_tgt"}, {"path_tsv"}, {"path_tmx"}};
  std::erase_if(forms,
                [&](const Words& keys) { return !own.has(keys[0]) && !own.has(keys.back()); });
  if (forms.size() != 1) {
    throw UsageError(
        fmt::format("{} needs just one of: path_src with path_tgt; path_tsv; path_tmx", place));
  }
  CorpusOptions corpus = corpus_from(entry.name, settings, forms[0], place);
  if (forms[0].size() == 1) read_single_file(settings, place, corpus.input);
  for (std::string& key : corpus.path_keys) key = fmt::format("data.{}.{}", entry.name, key);
  if (own.has("dedupe")) corpus.removes_duplicates = own.boolean("dedupe");
  corpus.is_weighed_by_size = own.text("weight") == "size";
  if (!corpus.is_weighed_by_size) corpus.weight = own.real("weight");
  if (corpus.weight > 0 && corpus.weight < kLeastWeight) {
    throw UsageError(fmt::format("{}: weight must be 0, or at least {}", place, kLeastWeight));
  }
  return corpus;
}

void read_flag_corpora(const Settings& settings, DataOptions& data) {
  const std::string_view place = "flag-style preprocessing";
  if (!settings.has("save_data")) throw UsageError(fmt::format("{} needs save_data", place));
  data.style = DataStyle::flags;
  data.corpora.push_back(
      corpus_from(kFlagStyleCorpus, settings, {"train_src", "train_tgt"}, place));
  data.corpora[0].max_words = {settings.count_or("src_seq_length", kFlagStyleMaxWords),
                               settings.count_or("tgt_seq_length", kFlagStyleMaxWords)};
  if (settings.has("valid_src") || settings.has("valid_tgt")) {
    data.corpora.push_back(corpus_from(kValidCorpus, settings, {"valid_src", "valid_tgt"}, place));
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
    data.corpora.push_back({.name = record.name, .pipeline = pipeline_settings(settings)});
  }
}

void add_valid_split(const Settings& settings, DataOptions& data) {
  if (std::ranges::any_of(data.corpora, &CorpusOptions::is_validation)) {
    throw UsageError("give either a validation corpus or valid_split, not both");
  }
  CorpusOptions valid = *std::ranges::find_if(data.corpora, &CorpusOptions::is_trained_on);
  data.valid_split = {.corpus = std::exchange(valid.name, kValidCorpus),
                      .pairs = settings.count("valid_split"),
                      .seed = settings.count("valid_split_seed")};
  data.corpora.push_back(std::move(valid));
}

void require_streams_read_once(const DataOptions& data) {
  std::set<Path> streams;
  for (const CorpusOptions& corpus : data.corpora) {
    for (const Path& path : corpus.input.files) {
      if (is_read_once(path) && !streams.insert(path).second) {
        throw UsageError(
            fmt::format("{} is named twice, but can be read only once", path.string()));
      }
    }
  }
}

}  // namespace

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
    for (const CorpusSettings& corpus : recipe.corpora) {
      data.corpora.push_back(recipe_corpus(corpus, settings));
    }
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
  require_streams_read_once(data);
  if (data.style != DataStyle::prefix && settings.count("valid_split") > 0) {
    add_valid_split(settings, data);
  }
}

}  // namespace onmt
