#include "onmt/inference/jobs/translate_options.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "data/base/errors.h"
#include "data/input/languages.h"
#include "data/options/fields.h"
#include "onmt/log/log.h"
#include "onmt/model/tuning_options.h"
#include "onmt/options/recipe.h"

namespace onmt {
namespace {

Fields<TranslateOptions> job_fields() {
  using namespace option_kinds;
  return {
      words("model",
            "A checkpoint; a save_model prefix for its best checkpoint, else its newest; "
            "hf:OWNER/NAME; or another toolkit's model. "
            "Several with the same vocabularies are an ensemble."),
      base_model_option(),
      field("avg_raw_probs", &TranslateOptions::averages_probabilities,
            "An ensemble averages probabilities, and not their logarithms."),
      field(
          "shortlist", &TranslateOptions::allows_shortlist,
          "If the model has a shortlist, choose each sentence's tokens from it, which is faster."),
      field("keep_packed", &TranslateOptions::keeps_packed,
            "Keep a released model's packed weights in ONMT_CACHE, so that it starts sooner in "
            "int8 and int4."),
      path("src", "", "The text to translate. Unset or -: standard input."),
      path("output", "", "Where translations go. Unset or -: standard output."),
      field("resume", &TranslateOptions::resumes,
            "Keep the lines that output has, and go on after them."),
      text("part", "3/8 takes the third of eight runs of lines of src."),
      text("src_prefix", "Replaces the source prefix stored in the checkpoint."),
      text("src_suffix", "Replaces the source suffix stored in the checkpoint."),
      text("prompt_template", "Replaces the one stored in a language model's checkpoint."),
      text("system_prompt", "Replaces the one stored in a language model's checkpoint."),
      text("chat_format", "Replaces the one stored in a language model's checkpoint."),
      text("encoding", "The input's encoding, as for a corpus. The output is UTF-8."),
      choice("on_invalid", "replace", "error skip replace",
             "For a line that is not valid text: stop, answer with a blank line, or read its bad "
             "bytes as U+FFFD."),
      field("tokenized", &LineOptions::is_tokenized,
            "The input and tgt are already the model's tokens, and the output stays tokens.")
          .option,
      field("split_sentences", &LineOptions::splits_sentences,
            "Translate each sentence of a line alone, and join the results.")
          .option,
      text("src_lang",
           "The input's language, for a multilingual model and for the rules of split_sentences, "
           "which are otherwise English's."),
      text("tgt_lang",
           "The language that a multilingual model translates into, such as de or deu; also for a "
           "document, a glossary and a memory."),
      integer("max_input_length", "", {},
              "Most tokens that go to the model at once; 0 is no limit. Unset: 200, or four fifths "
              "of a larger max_length."),
      field("on_long_line", &LineOptions::on_long_line,
            "For a longer line: translate it sentence by sentence, translate its start, or answer "
            "with a blank line and end with exit 1.")
          .option,
      integer("gpu", "", {.min = -1, .max = 65536}, "Translate on this GPU; -1 is the CPU."),
      choice("precision", "fp32", "auto fp32 bf16 fp16 int8 int4",
             "Type of the matrix products. auto is the fastest: int8 on the CPU, and on a GPU bf16 "
             "if it has it. int4 holds the weights in groups of 4 bits, for large models on the "
             "CPU. A released student has auto as its default."),
      boolean("fp32", "false", "The old spelling of precision fp32."),
      boolean("int8", "false", "The old spelling of precision int8."),
      choice("batch_type", "sents", "sents tokens", "Unit of batch_size; tokens are the source's."),
      integer("batch_size", "", kPositive,
              "What each thread, or a GPU, works on at once. Unset: 64 sentences or 4096 tokens."),
  };
}

Fields<LineOptions> output_fields() {
  using namespace option_kinds;
  return {
      choice("format", "text", "text jsonl", "jsonl writes one JSON object for each input line."),
      field("n_best", &SearchOptions::n_best, {.min = 1, .max = 1024},
            "Translations of each line, best first; at most beam_size.")
          .option,
      boolean("with_score", "false", "End each line with a tab and its score."),
      field("replace_unk", &LineOptions::replaces_unknown,
            "Replace an unknown word in the output by the source token that gets most attention."),
      path("phrase_table", "",
           "Lines of a source token, ||| and what replace_unk writes for that token."),
      boolean(
          "report_align", "false",
          "Add ||| and the alignment: source-target pairs of the model's token positions, from 0."),
      boolean("gold_align", "false",
              "With report_align, align the line of tgt instead of the translation."),
      integer("alignment_layer", "", {.min = -1024, .max = 1024},
              "The decoder layer whose attention aligns; negative counts from the end. Unset: -3, "
              "or the first of fewer; for tags, the heads that align best."),
      integer("alignment_heads", "0", {.max = 1024},
              "How many of that layer's first heads are averaged; 0 is all."),
      field("attn_debug", &LineOptions::shows_attention,
            "Log the attention of the last layer's first head."),
      field("align_debug", &LineOptions::shows_alignment, "Log the attention that aligns."),
      boolean("verbose", "false", "Log each sentence's tokens and scores."),
      boolean("report_time", "false", "Log the time and speed in OpenNMT-py's words.")};
}

// Up to OpenNMT-py 2, tgt_prefix was the switch that is now tgt_file_prefix. Returns the
// value of that switch, or nothing if the option names tags.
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
    warn_of_unused(settings,
                   "n_best min_length ban_unk_token block_ngram_repeat repetition_penalty "
                   "random_sampling_topk random_sampling_topp mbr",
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
    return std::nullopt;
  }
  AlignmentOptions options{.heads = settings.integer("alignment_heads"),
                           .is_of_reference = is_of_reference};
  if (settings.has("alignment_layer")) options.layer = settings.integer("alignment_layer");
  return options;
}

void read_sentence_options(const Settings& settings, LineOptions& lines) {
  if (!settings.boolean("split_sentences")) return;
  if (lines.target_use != TargetUse::reference) {
    throw UsageError(
        "split_sentences cannot share a line of tgt out among the sentences; leave it out with "
        "score_only or tgt_file_prefix");
  }
  lines.splits_sentences = true;
  lines.language = settings.text_or("src_lang", "");
  if (!lines.language.empty() && !is_known_language(lines.language)) {
    throw UsageError(fmt::format(
        "src_lang is '{:.40}', but must be a language's code such as de or deu", lines.language));
  }
}

LineOptions read_line_options(const Settings& settings, const SearchOptions& search) {
  LineOptions lines = output_fields().read(settings);
  lines.max_input_length = settings.count_or(
      "max_input_length", std::max(lines.max_input_length, search.max_length / 5 * 4));
  lines.on_long_line = value_named<OnLongLine>(settings.text("on_long_line"));
  lines.target_use = target_use(settings);
  lines.scores_text = lines.target_use == TargetUse::scored_alone && !settings.has("tgt");
  lines.is_tokenized = settings.boolean("tokenized");
  read_sentence_options(settings, lines);
  lines.forces_target_tags = !old_prefix_switch(settings).has_value();
  lines.alignment = alignment_options(settings, lines.target_use);
  return lines;
}

std::optional<Path> file_or_standard_stream(const Settings& settings, std::string_view key) {
  const std::string path = settings.text_or(key, "-");
  return path == "-" ? std::nullopt : std::optional<Path>(path);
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

// What a .job file stores of the options. It leaves out those that are spelled like their default,
// so that a later release with more options can resume the job.
std::map<std::string, Tokens> deciding_options(const Settings& settings) {
  // These do not change the output, or are files, which are compared by their content.
  const Tokens others = split_tokens(
      "model base_model src output tgt phrase_table resume keep_packed gpu batch_size batch_type "
      "verbose "
      "report_time attn_debug align_debug glossary memory report");
  std::map<std::string, Tokens> deciding;
  for (const auto& rows :
       {translation_rows(), translation_search_rows(), translation_output_rows(), segment_rows()}) {
    for (const OptionSpec& row : rows) {
      if (std::ranges::count(others, row.name) == 0 && settings.has(row.name) &&
          settings.words(row.name) != Words{row.fallback})
        deciding.emplace(row.name, settings.words(row.name));
    }
  }
  if (!settings.boolean("split_sentences")) deciding.erase("src_lang");
  deciding.erase("tgt_lang");
  // The first release accepted these two in any spelling of their default, and stored neither.
  if (settings.real("ratio") == 0) deciding.erase("ratio");
  if (!settings.boolean("stepwise_penalty")) deciding.erase("stepwise_penalty");
  return deciding;
}

// A recipe has these keys for its corpora, so only a flag gets a warning.
void read_languages(const Settings& settings, BothSides<bool> takes_languages,
                    TranslateOptions& options) {
  for (const Side side : kSides) {
    const std::string key = side_name(side) + "_lang";
    if (!settings.has(key)) continue;
    if (takes_languages[side]) {
      options.languages[side] = settings.text(key);
      options.deciding[key] = settings.words(key);
    } else if (options.segments) {
      options.deciding[key] = settings.words(key);
    } else if (settings.origin(key) == Origin::flag && side == Side::target) {
      log::warning(
          "tgt_lang has no effect: the model has no language tokens. It may take an instruction as "
          "src_prefix");
    } else if (settings.origin(key) == Origin::flag && !options.lines.splits_sentences) {
      log::warning("src_lang has no effect without split_sentences");
    }
  }
}

}  // namespace

std::vector<OptionSpec> translation_rows() {
  return job_fields().options();
}

std::vector<OptionSpec> translation_search_rows() {
  using namespace option_kinds;
  std::vector<OptionSpec> rows = search_rows();
  rows.insert(
      rows.end(),
      {path("tgt", "", "References, one for each line, whose log-probabilities are logged."),
       boolean("tgt_file_prefix", "false", "Each translation must start with its line of tgt."),
       text("tgt_prefix",
            "Tags that each translation must start with, and that are not written. true or no "
            "value is the old spelling of tgt_file_prefix."),
       boolean("score_only", "false",
               "Translate nothing, and write the score of each line of tgt. Without tgt, a "
               "language model scores the input as plain text.")});
  return rows;
}

std::vector<OptionSpec> translation_output_rows() {
  return output_fields().options();
}

TranslateOptions translate_options(const Recipe& recipe, BothSides<bool> takes_languages,
                                   bool is_language_model) {
  const Settings& settings = recipe.settings;
  const Words models = settings.words_or_none("model");
  if (models.empty() || models[0].empty())
    throw UsageError("-model is missing; give a checkpoint, or the save_model prefix of a run");
  TranslateOptions options = job_fields().read(settings);
  options.models.assign(models.begin(), models.end());
  options.source = file_or_standard_stream(settings, "src");
  options.output = file_or_standard_stream(settings, "output");
  options.source_format = text_format(settings);
  options.part = input_part(settings);
  options.deciding = deciding_options(settings);
  options.named_transforms = settings.words_or_none("transforms");
  options.search = read_search_options(settings);
  options.unblocked_tokens = settings.words_or_none("ignore_when_blocking");
  options.writes_json = settings.text("format") == "jsonl";
  options.writes_scores = settings.boolean("with_score");
  options.writes_alignments = settings.boolean("report_align");
  options.is_verbose = settings.boolean("verbose");
  options.reports_time = settings.boolean("report_time");
  options.batch = batch_limit(settings, "batch_size", settings.text("batch_type"));
  options.device = translation_device_options(settings);
  if (settings.boolean("score_only")) options.search.sampling.reset();
  options.segments = segment_options(settings);
  options.lines = read_line_options(settings, options.search);
  if (options.segments) {
    options.lines.splits_sentences = false;  // The engine is given sentences.
  } else if (!options.lines.alignment) {
    warn_of_unused(settings, "alignment_layer alignment_heads", "without report_align");
  }
  if (options.lines.scores_text && !is_language_model)
    throw UsageError("score_only needs -tgt, the translations to score");
  for (const char* key : {"prompt_template", "system_prompt", "chat_format"}) {
    if (settings.has(key)) options.prompt[key] = settings.text(key);
  }
  read_languages(settings, takes_languages, options);
  if (auto& sampling = options.search.sampling) sampling->seed = sampling_seed(settings);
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
  if (models.size() == 1 && options.averages_probabilities)
    log::warning("avg_raw_probs has no effect with one model");
  note_obsolete_options(recipe);
  if (!recipe.other_commands_keys.empty()) {
    log::info("The checkpoint brings its own model and transforms, so these keys are not used: {}",
              fmt::join(recipe.other_commands_keys, ", "));
  }
  return options;
}

}  // namespace onmt
