#include "onmt/preprocess/options/corpus_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "data/base/errors.h"
#include "data/input/languages.h"
#include "data/base/paths.h"
#include "onmt/preprocess/options/corpus_of_files.h"
#include "onmt/preprocess/options/flag_style_corpora.h"

namespace onmt {
namespace {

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
  Words paths;
  for (const std::string& key : forms[0]) {
    if (!own.has(key)) throw UsageError(fmt::format("{} needs both path_src and path_tgt", place));
    paths.push_back(own.text(key));
  }
  CorpusOptions corpus = corpus_of_files(entry.name, paths, settings);
  if (forms[0].size() == 1) read_single_file(settings, place, corpus.input);
  for (const std::string& key : forms[0]) {
    corpus.path_keys.push_back(fmt::format("data.{}.{}", entry.name, key));
  }
  if (entry.name == kValidCorpus && own.text_or("role", "") == "train")
    throw UsageError(fmt::format("{}: that name is for validation; choose another", place));
  corpus.has_valid_role = own.text_or("role", "") == "valid";
  if (corpus.has_valid_role) corpus.removes_duplicates = false;
  if (own.has("dedupe")) corpus.removes_duplicates = own.boolean("dedupe");
  corpus.is_weighed_by_size = own.text("weight") == "size";
  if (!corpus.is_weighed_by_size) corpus.weight = own.real("weight");
  if (corpus.weight > 0 && corpus.weight < kLeastWeight) {
    throw UsageError(fmt::format("{}: weight must be 0, or at least {}", place, kLeastWeight));
  }
  return corpus;
}

void add_valid_split(const Settings& settings, DataOptions& data) {
  if (std::ranges::count(data.corpora, kValidCorpus, &CorpusOptions::name) > 0) {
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
