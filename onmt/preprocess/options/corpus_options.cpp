#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/options/fields.h"
#include "onmt/preprocess/options/readers.h"
#include "transforms/pipeline_options.h"
#include "transforms/text/prompt.h"

namespace onmt {
namespace {

constexpr double kLeastWeight = 1e-6;

Fields<CorpusOptions> shared_corpus_fields() {
  using option_kinds::text;
  return {field("skip_empty_level", &CorpusOptions::on_empty,
                "For a pair with an empty side: drop it, drop it and warn, or stop."),
          text("src_lang",
               "The source's language code. It chooses a corpus's columns or fields, "
               "normalize's rules, and a published model's language token."),
          text("tgt_lang", "The same for the target."),
          option_kinds::boolean("keep_markup", "false",
                                "Keep the placeholders and tags of TMX and XLIFF in the text. "
                                "Those of PO and MO always stay."),
          field("dedupe", &CorpusOptions::removes_duplicates,
                "Store only the first of equal pairs in each training corpus.")};
}

std::vector<OptionSpec> own_corpus_rows() {
  using namespace option_kinds;
  std::vector<OptionSpec> rows = corpus_format_rows();
  rows.push_back(
      real("weight", "1", {.max = 1e6},
           "The corpus's share of the pairs drawn, before filtering; 0 is never drawn. Corpora "
           "whose weight is size get weights in proportion to their pairs, with a mean of 1."));
  rows.back().choices = "size";
  rows.push_back(choice("role", "", "train valid",
                        "valid makes it one more validation set, as the name valid does."));
  return rows;
}

// One entry of the recipe's `data` mapping. `top` holds the recipe's top-level options.
CorpusOptions recipe_corpus(const CorpusSettings& entry, const Settings& top) {
  if (!is_valid_utf8(entry.name)) throw UsageError(fmt::format("{}: not valid UTF-8", entry.place));
  Settings own = entry.settings;
  // OpenNMT-py's language models take their text from path_src.
  if (is_language_model(top) && own.has("path_src") && !own.has("path_tgt") &&
      !own.has("path_txt")) {
    own.set(plain_format().path_options[0], own.words("path_src"), own.origin("path_src"),
            entry.place);
    own.erase("path_src");
  }
  const Settings settings = top.overridden_by(own);
  const std::string place = fmt::format("{}: corpus {}", entry.place, entry.name);
  const CorpusFormat& format = choose_corpus_format(own, place);
  Words paths;
  for (const OptionSpec& key : format.path_options) paths.push_back(own.text(key.name));
  CorpusOptions corpus = corpus_of_files(entry.name, paths, settings);
  for (const OptionSpec& key : format.path_options)
    corpus.path_keys.push_back(fmt::format("data.{}.{}", entry.name, key.name));
  corpus.input.format = &format;
  // Without a template a base model continues a line, where it should answer it.
  if (corpus.pipeline.uses(kPrompt) && &format != &plain_format() &&
      settings.text_or("prompt_template", "").empty())
    corpus.pipeline.options["prompt_template"] = std::string("{src}");
  if (format.uses_languages)
    corpus.input.languages = {settings.text_or("src_lang", ""), settings.text_or("tgt_lang", "")};
  corpus.input.keeps_markup = format.has_markup && settings.boolean("keep_markup");
  if (format.read_options != nullptr) format.read_options(settings, place, corpus.input);
  if (corpus.input.has_alignments())
    corpus.path_keys.push_back(fmt::format("data.{}.path_align", entry.name));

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

std::vector<OptionSpec> shared_corpus_rows() {
  std::vector<OptionSpec> rows = text_format_rows();
  std::ranges::copy(shared_corpus_fields().options(), std::back_inserter(rows));
  return rows;
}

std::span<const OptionSpec> corpus_rows() {
  static const std::vector<OptionSpec> rows = [] {
    std::vector<OptionSpec> all = own_corpus_rows();
    const auto allow_override = [&](const Words& keys, const std::vector<OptionSpec>& top_level) {
      for (const std::string& key : keys) {
        OptionSpec& option = all.emplace_back(*find_option(top_level, key));
        option.fallback.clear();
        option.help = {};
      }
    };
    allow_override({"encoding", "on_invalid", "src_lang", "tgt_lang", "keep_markup", "dedupe"},
                   shared_corpus_rows());
    allow_override(corpus_transform_keys(), transform_rows());
    return all;
  }();
  return rows;
}

CorpusOptions corpus_of_files(std::string_view name, const Words& paths, const Settings& settings) {
  CorpusOptions corpus = shared_corpus_fields().read(settings);
  corpus.name = name;
  if (name == kValidCorpus) corpus.removes_duplicates = false;
  corpus.input.text = text_format(settings);
  corpus.pipeline = pipeline_settings(settings);
  for (const std::string& path : paths)
    corpus.input.files.emplace_back(path == "-" ? kStandardInputPath : path);
  return corpus;
}

void read_corpora(Recipe& recipe, DataOptions& data) {
  const Settings& settings = recipe.settings;
  const bool has_flags =
      std::ranges::any_of(Words{"train_src", "train_tgt", "valid_src", "valid_tgt"},
                          [&](const std::string& key) { return settings.has(key); });
  const bool has_prefix = settings.has("data");
  if (has_flags && (has_prefix || !recipe.corpora.empty())) {
    throw UsageError("give either data, or train_src and its siblings, not both");
  }
  data.save_data =
      settings.has("save_data")
          ? as_prefix(settings.text("save_data"), "data")
          : with_suffix(as_prefix(settings.text_or("save_model", "model"), "model"), "_data");
  if (has_prefix && recipe.command == Command::train) {
    read_prefix_corpora(recipe, data);
  } else if (has_flags) {
    read_flag_corpora(recipe, data);
  } else {
    Faults faults;
    for (const CorpusSettings& corpus : recipe.corpora)
      faults.check([&] { data.corpora.push_back(recipe_corpus(corpus, settings)); });
    faults.throw_if_any();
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
