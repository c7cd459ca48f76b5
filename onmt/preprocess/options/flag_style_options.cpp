#include <fmt/ranges.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/base/paths.h"
#include "data/storage/manifest.h"
#include "onmt/preprocess/options/readers.h"

// The options of OpenNMT-py 1's two commands: onmt-preprocess takes its files from flags, and
// onmt-train then names the shards by their prefix.
namespace onmt {
namespace {

constexpr std::string_view kCorpusWithoutId = "train";
constexpr std::string_view kBeforeId = "train_";  // So that no id can name the validation corpus.
constexpr std::size_t kDefaultMaxWords = 50;

// The names of the corpora whose ids the option `key` lists.
Words corpus_names(const Settings& settings, std::string_view key) {
  Words names;
  for (const std::string& id : settings.words_or_none(key)) {
    const std::string name = std::string(kBeforeId) + id;
    if (id.empty()) throw UsageError(fmt::format("{} has an empty name", key));
    if (std::ranges::count(names, name) > 0) {
      throw UsageError(fmt::format("{} lists '{:.80}' twice", key, id));
    }
    names.push_back(name);
  }
  return names;
}

// The source's files and the target's, equally many. `role` is train or valid.
BothSides<Words> paired_paths(const Settings& settings, std::string_view role) {
  BothSides<Words> paths;
  for (const Side side : kSides) {
    paths[side] = settings.words_or_none(fmt::format("{}_{}", role, side_name(side)));
    if (paths[side].empty() || std::ranges::count(paths[side], "") > 0) {
      throw UsageError(
          fmt::format("flag-style preprocessing needs both {0}_src and {0}_tgt", role));
    }
  }
  if (paths.source.size() != paths.target.size()) {
    throw UsageError(
        fmt::format("{0}_src and {0}_tgt must name equally many files, and name {1} and {2}", role,
                    paths.source.size(), paths.target.size()));
  }
  return paths;
}

// Truncation comes first, so a side that it makes short enough needs no limit.
BothSides<std::size_t> word_limits(const Settings& settings, const PipelineSettings& pipeline) {
  BothSides<std::size_t> limits;
  for (const Side side : kSides) {
    const std::size_t limit = settings.count_or(side_name(side) + "_seq_length", kDefaultMaxWords);
    const std::size_t truncation = pipeline.truncation[side];
    limits[side] = truncation > 0 && truncation <= limit ? 0 : limit;
  }
  return limits;
}

void add_training_corpora(const Settings& settings, DataOptions& data) {
  const auto [sources, targets] = paired_paths(settings, "train");
  Words names = corpus_names(settings, "train_ids");
  if (names.empty() && sources.size() == 1) names.emplace_back(kCorpusWithoutId);
  if (names.size() != sources.size()) {
    throw UsageError(
        fmt::format("train_ids needs one name for each file of train_src, and has {} for {}",
                    names.size(), sources.size()));
  }
  const Words alignments = settings.words_or_none("train_align");
  if (!alignments.empty() && alignments.size() != sources.size()) {
    throw UsageError(
        fmt::format("train_align needs one file for each file of train_src, and has {} for {}",
                    alignments.size(), sources.size()));
  }
  for (std::size_t at = 0; at < names.size(); ++at) {
    CorpusOptions& corpus =
        data.corpora.emplace_back(corpus_of_files(names[at], {sources[at], targets[at]}, settings));
    corpus.path_keys = {"train_src", "train_tgt", "train_align"};
    if (!alignments.empty()) corpus.input.add_alignments(alignments[at]);
    corpus.max_words = word_limits(settings, corpus.pipeline);
  }
}

void add_validation_corpus(const Settings& settings, DataOptions& data) {
  const auto [sources, targets] = paired_paths(settings, "valid");
  CorpusOptions& corpus =
      data.corpora.emplace_back(corpus_of_files(kValidCorpus, {sources[0], targets[0]}, settings));
  corpus.path_keys = {"valid_src", "valid_tgt", "valid_align"};
  corpus.input.add_alignments(settings.text_or("valid_align", ""));
  // onmt-train may read these keys from a recipe, and has no default for this one.
  if (settings.has("filter_valid") && settings.boolean("filter_valid")) {
    corpus.max_words = word_limits(settings, corpus.pipeline);
  }
}

// Collects the options that both commands have, so that onmt-train need not be given them again.
void note_options_for_manifest(const Recipe& recipe, DataOptions& data) {
  const Settings& settings = recipe.settings;
  for (const OptionGroup& group : recipe.groups) {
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

// The training corpora that data_ids names, in that order. Without it, all that the manifest has.
Words selected_corpora(const Settings& settings, const Manifest& manifest) {
  Words all;
  Words ids;
  for (const CorpusRecord& record : manifest.corpora) {
    if (record.name != kValidCorpus) all.push_back(record.name);
    if (record.name.starts_with(kBeforeId)) ids.push_back(record.name.substr(kBeforeId.size()));
  }
  for (const std::string& id : settings.words_or_none("data_ids")) {
    if (std::ranges::count(ids, id) > 0) continue;
    throw UsageError(fmt::format(
        "data_ids: {} has no corpus '{:.80}'; it was made {}", settings.text("data"), id,
        ids.empty() ? "without train_ids" : "with the train_ids " + join_tokens(ids)));
  }
  const Words selected = corpus_names(settings, "data_ids");
  return selected.empty() ? all : selected;
}

void set_weights(const Words& weights, std::vector<CorpusOptions>& corpora) {
  if (weights.size() != corpora.size()) {
    throw UsageError(
        fmt::format("data_weights needs one weight for each corpus that is trained on, and has {} "
                    "for {}; see data_ids",
                    weights.size(), corpora.size()));
  }
  for (std::size_t at = 0; at < weights.size(); ++at) {
    corpora[at].weight = parse_real(weights[at]).value_or(0);
  }
  if (std::ranges::none_of(corpora, &CorpusOptions::is_trained_on)) {
    throw UsageError("data_weights needs a weight above 0");
  }
}

}  // namespace

std::vector<OptionSpec> flag_style_rows() {
  using namespace option_kinds;
  return {positional(
              words("train_src", "Training source files, one for each corpus, instead of data.")),
          positional(words("train_tgt", "Their target files.")),
          positional(words("train_align", "Their word alignments, as in path_align.")),
          words("train_ids", "A name for each of those corpora; needed for more than one."),
          path("valid_src", "", "Validation source file."),
          path("valid_tgt", "", "Validation target file."),
          path("valid_align", "", "Its word alignments."),
          boolean("filter_valid", "false",
                  "Drop validation pairs over src_seq_length or tgt_seq_length words too.")};
}

std::vector<OptionSpec> prefix_rows() {
  using namespace option_kinds;
  return {
      words("data_ids", "With data as a prefix, the train_ids to train on. Unset: all."),
      positional(integers("data_weights", {.max = 1e6},
                          "Each of those corpora's share of the pairs drawn. Unset: 1 for each."))};
}

void read_flag_corpora(const Recipe& recipe, DataOptions& data) {
  const Settings& settings = recipe.settings;
  if (!settings.has("save_data")) throw UsageError("flag-style preprocessing needs save_data");
  data.style = DataStyle::flags;
  add_training_corpora(settings, data);
  if (settings.has("valid_src") || settings.has("valid_tgt")) add_validation_corpus(settings, data);
  note_options_for_manifest(recipe, data);
}

void read_prefix_corpora(Recipe& recipe, DataOptions& data) {
  Settings& settings = recipe.settings;
  data.style = DataStyle::prefix;
  data.save_data = as_prefix(settings.text("data"), "data");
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
    const OptionSpec* option = find_option(recipe.groups, Command::train, name);
    if (option == nullptr) {
      throw DataError(
          fmt::format("{} sets '{}', which this release lacks; upgrade", path.string(), name));
    }
    settings.set(*option, words, Origin::manifest, path.string());
  }
  for (const std::string& name : selected_corpora(settings, manifest)) {
    data.corpora.push_back(corpus_of_files(name, {}, settings));
  }
  if (settings.has("data_weights")) set_weights(settings.words("data_weights"), data.corpora);
  if (manifest.find(kValidCorpus) != nullptr) {
    data.corpora.push_back(corpus_of_files(kValidCorpus, {}, settings));
  }
  for (CorpusOptions& corpus : data.corpora)
    corpus.input.stored_options = manifest.find(corpus.name)->options;
}

}  // namespace onmt
