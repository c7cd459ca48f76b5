#include "onmt/recipe/translate_options.h"

#include <fmt/ranges.h>

#include "data/errors.h"
#include "onmt/log/log.h"
#include "onmt/recipe/foreign_options.h"
#include "onmt/recipe/settings.h"

namespace onmt {
namespace {

std::optional<Path> file_or_standard_stream(const Settings& settings, std::string_view key) {
  const std::string path = settings.text_or(key, "-");
  return path == "-" ? std::nullopt : std::optional<Path>(path);
}

SearchOptions search_options(const Settings& settings) {
  SearchOptions search{.beam_size = settings.count("beam_size"),
                       .alpha = settings.real("alpha"),
                       .min_length = settings.count("min_length"),
                       .max_length = settings.count("max_length"),
                       .max_length_ratio = settings.real("max_length_ratio"),
                       .n_best = settings.count("n_best"),
                       .bans_unknown = settings.boolean("ban_unk_token"),
                       .blocked_ngram = settings.count("block_ngram_repeat")};
  if (search.n_best > search.beam_size) {
    throw UsageError(
        fmt::format("n_best {} must be at most beam_size {}", search.n_best, search.beam_size));
  }
  if (settings.text("length_penalty") == "none") search.length_penalty = LengthPenalty::none;
  if (settings.text("length_penalty") == "wu") search.length_penalty = LengthPenalty::wu;
  if (search.min_length >= search.max_length) {
    throw UsageError(fmt::format("min_length {} must be below max_length {}", search.min_length,
                                 search.max_length));
  }
  return search;
}

}  // namespace

TranslateOptions translate_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  if (!settings.has("model")) {
    throw UsageError("-model is missing; give a checkpoint, or the save_model prefix of a run");
  }
  TranslateOptions options{
      .model = settings.text("model"),
      .source = file_or_standard_stream(settings, "src"),
      .output = file_or_standard_stream(settings, "output"),
      .source_format = text_format(settings),
      .search = search_options(settings),
      .unblocked_tokens = settings.words_or_none("ignore_when_blocking"),
      .replaces_unknown = settings.boolean("replace_unk"),
      .writes_scores = settings.boolean("with_score"),
      .is_verbose = settings.boolean("verbose"),
      .reports_time = settings.boolean("report_time"),
      .batch = batch_limit(settings, "batch_size", settings.text("batch_type")),
      .device = translation_device_options(settings)};
  if (settings.has("src_prefix")) options.source_prefix = split_tokens(settings.text("src_prefix"));
  if (settings.has("src_suffix")) options.source_suffix = split_tokens(settings.text("src_suffix"));
  if (settings.has("tgt")) options.references = settings.text("tgt");
  if (settings.has("phrase_table")) {
    if (!options.replaces_unknown) throw UsageError("phrase_table needs replace_unk");
    options.phrase_table = settings.text("phrase_table");
  }
  if (!options.unblocked_tokens.empty() && options.search.blocked_ngram == 0)
    log::warning("ignore_when_blocking has no effect: block_ngram_repeat is 0");
  options.named_transforms = settings.words_or_none("transforms");
  note_obsolete_options(recipe);
  if (!recipe.other_commands_keys.empty()) {
    log::info("The checkpoint brings its own model and transforms, so these keys are not used: {}",
              fmt::join(recipe.other_commands_keys, ", "));
  }
  return options;
}

}  // namespace onmt
