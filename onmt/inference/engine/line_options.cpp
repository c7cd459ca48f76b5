#include "onmt/inference/engine/line_options.h"

#include <algorithm>

#include "data/base/errors.h"
#include "data/options/fields.h"

namespace onmt {
namespace {

Fields<LineOptions> attention_fields() {
  using namespace option_kinds;
  return {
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
              "or the first of fewer."),
      integer("alignment_heads", "0", {.max = 1024},
              "How many of that layer's first heads are averaged; 0 is all."),
      field("attn_debug", &LineOptions::shows_attention,
            "Log the attention of the last layer's first head."),
      field("align_debug", &LineOptions::shows_alignment, "Log the attention that aligns.")};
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

}  // namespace

std::vector<OptionSpec> long_line_rows() {
  return {
      option_kinds::integer(
          "max_input_length", "", {},
          "Most tokens that go to the model at once; 0 is no limit. Unset: 200, or four fifths "
          "of a larger max_length."),
      field("on_long_line", &LineOptions::on_long_line,
            "For a longer line: translate it sentence by sentence, translate its start, or answer "
            "with a blank line and end with exit 1.")
          .option};
}

std::vector<OptionSpec> target_rows() {
  using namespace option_kinds;
  return {
      path("tgt", "", "References, one for each line, whose log-probabilities are logged."),
      boolean("tgt_file_prefix", "false", "Each translation must start with its line of tgt."),
      text("tgt_prefix",
           "Tags that each translation must start with, and that are not written. true or no "
           "value is the old spelling of tgt_file_prefix."),
      boolean("score_only", "false", "Translate nothing, and write the score of each line of tgt."),
  };
}

std::vector<OptionSpec> attention_rows() {
  return attention_fields().options();
}

LineOptions read_line_options(const Settings& settings, const SearchOptions& search) {
  LineOptions lines = attention_fields().read(settings);
  lines.max_input_length = settings.count_or(
      "max_input_length", std::max(lines.max_input_length, search.max_length / 5 * 4));
  lines.on_long_line = value_named<OnLongLine>(settings.text("on_long_line"));
  lines.target_use = target_use(settings);
  lines.forces_target_tags = !old_prefix_switch(settings).has_value();
  lines.alignment = alignment_options(settings, lines.target_use);
  return lines;
}

}  // namespace onmt
