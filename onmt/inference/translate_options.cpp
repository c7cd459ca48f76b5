#include "onmt/inference/translate_options.h"

#include <fmt/ranges.h>

#include <random>

#include "data/base/errors.h"
#include "onmt/log/log.h"
#include "onmt/recipe/compat/foreign_options.h"
#include "onmt/options/recipe.h"

namespace onmt {
namespace {

std::optional<Path> file_or_standard_stream(const Settings& settings, std::string_view key) {
  const std::string path = settings.text_or(key, "-");
  return path == "-" ? std::nullopt : std::optional<Path>(path);
}

void warn_of_unused(const Settings& settings, std::string_view keys, std::string_view reason) {
  for_each_token(keys, [&](std::string_view key) {
    if (!settings.is_given(key)) return;
    const std::string_view fallback = find_option(Command::translate, key)->fallback;
    const auto number = parse_real(std::string(fallback));
    const Words& given = settings.words(key);
    if (given.size() == 1 && (given[0] == fallback || (number && parse_real(given[0]) == number)))
      return;
    log::warning("{} has no effect {}", key, reason);
  });
}

std::optional<SamplingOptions> sampling_options(const Settings& settings) {
  const std::int64_t top_k = settings.integer("random_sampling_topk");
  const double top_p = settings.real("random_sampling_topp");
  const double temperature = settings.real("random_sampling_temp");
  if (top_k == 0 && top_p == 0) {
    warn_of_unused(settings, "random_sampling_temp",
                   "without random_sampling_topk or random_sampling_topp");
    return std::nullopt;
  }
  if (!settings.is_given("beam_size") && !settings.is_given("n_best"))
    log::info("Each output is the likeliest of 5 samples; -beam_size 1 gives plain samples");
  if (temperature == 0) return SamplingOptions{.top_k = 1};
  return SamplingOptions{.top_k = static_cast<std::size_t>(std::max<std::int64_t>(top_k, 0)),
                         .top_p = top_p == 0 ? 1 : top_p,
                         .temperature = temperature};
}

SearchOptions search_options(const Settings& settings) {
  SearchOptions search{
      .beam_size = settings.count("beam_size"),
      .length_penalty = value_named<LengthPenalty>(settings.text("length_penalty")),
      .alpha = settings.real("alpha"),
      .min_length = settings.count("min_length"),
      .max_length = settings.count("max_length"),
      .max_length_ratio = settings.real("max_length_ratio"),
      .n_best = settings.count("n_best"),
      .bans_unknown = settings.boolean("ban_unk_token"),
      .blocked_ngram = settings.count("block_ngram_repeat"),
      .repetition_penalty = settings.real("repetition_penalty"),
      .coverage_penalty = value_named<CoveragePenalty>(settings.text("coverage_penalty")),
      .beta = settings.real("beta"),
      .sampling = sampling_options(settings),
      .averages_probabilities = settings.boolean("avg_raw_probs")};
  if (search.n_best > search.beam_size) {
    throw UsageError(
        fmt::format("n_best {} must be at most beam_size {}", search.n_best, search.beam_size));
  }
  if (search.min_length >= search.max_length) {
    throw UsageError(fmt::format("min_length {} must be below max_length {}", search.min_length,
                                 search.max_length));
  }
  if (search.blocked_ngram == 0)
    warn_of_unused(settings, "ignore_when_blocking", "while block_ngram_repeat is 0");
  if (search.coverage_penalty == CoveragePenalty::none)
    warn_of_unused(settings, "beta", "without a coverage_penalty");
  if (search.beta == 0) {
    warn_of_unused(settings, "coverage_penalty", "while beta is 0");
    search.coverage_penalty = CoveragePenalty::none;
  }
  return search;
}

// Up to OpenNMT-py 2, tgt_prefix was the switch that is now tgt_file_prefix.
std::optional<bool> old_prefix_switch(const Settings& settings) {
  if (!settings.has("tgt_prefix")) return false;
  const std::string& text = settings.text("tgt_prefix");
  return text.empty() ? std::optional(settings.has("tgt")) : parse_boolean(text);
}

TargetUse target_use(const Settings& settings) {
  const bool names_tags = !old_prefix_switch(settings).has_value();
  const bool forces =
      settings.boolean("tgt_file_prefix") || old_prefix_switch(settings).value_or(false);
  if (settings.boolean("score_only")) {
    if (forces) throw UsageError("score_only and tgt_file_prefix both want tgt; choose one");
    if (!settings.has("tgt")) throw UsageError("score_only needs -tgt, the translations to score");
    warn_of_unused(settings,
                   "n_best min_length ban_unk_token block_ngram_repeat repetition_penalty "
                   "random_sampling_topk random_sampling_topp",
                   "with score_only");
    return TargetUse::scored_alone;
  }
  if (forces && !names_tags && !settings.has("tgt"))
    throw UsageError("tgt_file_prefix needs -tgt, a file with the start of each translation");
  return forces ? TargetUse::prefix : TargetUse::reference;
}

std::optional<AlignmentOptions> alignment_options(const Settings& settings, TargetUse use) {
  const bool is_of_reference = settings.boolean("gold_align");
  if (is_of_reference && (!settings.boolean("report_align") || !settings.has("tgt") ||
                          use == TargetUse::prefix || settings.boolean("replace_unk"))) {
    throw UsageError(
        "gold_align needs report_align and references in tgt, and excludes replace_unk");
  }
  if (!settings.boolean("report_align") && !settings.boolean("align_debug")) {
    warn_of_unused(settings, "alignment_layer alignment_heads", "without report_align");
    return std::nullopt;
  }
  AlignmentOptions options{.heads = settings.integer("alignment_heads"),
                           .is_of_reference = is_of_reference};
  if (settings.has("alignment_layer")) options.layer = settings.integer("alignment_layer");
  return options;
}

std::uint64_t sampling_seed(const Settings& settings) {
  if (settings.integer("seed") >= 0) return settings.count("seed");
  const std::uint64_t seed = std::random_device()();
  log::info("Sampling with -seed {}", seed);
  return seed;
}

LineOptions line_options(const Settings& settings, const SearchOptions& search) {
  const std::size_t usual_limit =
      std::max(LineOptions().max_input_length, search.max_length / 5 * 4);
  const TargetUse use = target_use(settings);
  return {.max_input_length = settings.count_or("max_input_length", usual_limit),
          .on_long_line = value_named<OnLongLine>(settings.text("on_long_line")),
          .target_use = use,
          .forces_target_tags = !old_prefix_switch(settings).has_value(),
          .replaces_unknown = settings.boolean("replace_unk"),
          .alignment = alignment_options(settings, use),
          .shows_attention = settings.boolean("attn_debug"),
          .shows_alignment = settings.boolean("align_debug"),
          .seed = search.sampling ? sampling_seed(settings) : 0};
}

InputPart input_part(const Settings& settings) {
  const std::string text = settings.text_or("part", "1/1");
  const std::size_t slash = std::min(text.find('/'), text.size());
  const auto index = parse_number<std::uint32_t>(text.substr(0, slash));
  const auto count = parse_number<std::uint32_t>(text.substr(std::min(slash + 1, text.size())));
  if (!index || !count || *index < 1 || *index > *count) {
    throw UsageError(
        fmt::format("part is '{:.40}'; write 3/8 for the third of eight, counting from 1", text));
  }
  return {.index = *index, .count = *count};
}

std::map<std::string, Tokens> deciding_options(const Settings& settings) {
  // Files count by their content, which is checked apart.
  const Tokens others = split_tokens(
      "config log_file model base_model src output tgt phrase_table resume device gpu threads "
      "memory_limit "
      "batch_size batch_type verbose report_time attn_debug align_debug");
  auto options = settings.all();
  std::erase_if(options, [&](const auto& entry) {
    const OptionSpec* option = find_option(Command::translate, entry.first);
    return std::ranges::count(others, entry.first) > 0 || option == nullptr ||
           entry.second == Words{std::string(option->fallback)};
  });
  return options;
}

}  // namespace

TranslateOptions translate_options(const Recipe& recipe) {
  const Settings& settings = recipe.settings;
  const Words models = settings.words_or_none("model");
  if (models.empty() || models[0].empty())
    throw UsageError("-model is missing; give a checkpoint, or the save_model prefix of a run");
  TranslateOptions options{
      .models = {models.begin(), models.end()},
      .source = file_or_standard_stream(settings, "src"),
      .output = file_or_standard_stream(settings, "output"),
      .source_format = text_format(settings),
      .part = input_part(settings),
      .resumes = settings.boolean("resume"),
      .deciding = deciding_options(settings),
      .named_transforms = settings.words_or_none("transforms"),
      .search = search_options(settings),
      .unblocked_tokens = settings.words_or_none("ignore_when_blocking"),
      .writes_json = settings.text("format") == "jsonl",
      .writes_scores = settings.boolean("with_score"),
      .writes_alignments = settings.boolean("report_align"),
      .is_verbose = settings.boolean("verbose"),
      .reports_time = settings.boolean("report_time"),
      .batch = batch_limit(settings, "batch_size", settings.text("batch_type")),
      .device = translation_device_options(settings)};
  if (settings.boolean("score_only")) options.search.sampling.reset();
  options.lines = line_options(settings, options.search);
  if (settings.has("src_prefix")) options.source_prefix = split_tokens(settings.text("src_prefix"));
  if (settings.has("src_suffix")) options.source_suffix = split_tokens(settings.text("src_suffix"));
  if (options.lines.forces_target_tags)
    options.target_prefix = split_tokens(settings.text("tgt_prefix"));
  if (settings.has("base_model")) options.base_model = settings.text("base_model");
  if (settings.has("tgt")) options.targets = settings.text("tgt");
  if (settings.has("phrase_table")) {
    if (!options.lines.replaces_unknown) throw UsageError("phrase_table needs replace_unk");
    options.phrase_table = settings.text("phrase_table");
  }
  if (models.size() == 1 && options.search.averages_probabilities)
    log::warning("avg_raw_probs has no effect with one model");
  note_obsolete_options(recipe);
  if (!recipe.other_commands_keys.empty()) {
    log::info("The checkpoint brings its own model and transforms, so these keys are not used: {}",
              fmt::join(recipe.other_commands_keys, ", "));
  }
  return options;
}

}  // namespace onmt
