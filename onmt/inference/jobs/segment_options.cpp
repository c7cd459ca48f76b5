#include "onmt/inference/jobs/segment_options.h"

#include <fmt/format.h>

#include "data/base/errors.h"
#include "data/options/fields.h"

namespace onmt {
namespace {

Fields<SegmentOptions> segment_fields() {
  using namespace option_kinds;
  return {
      field("input_format", &SegmentOptions::format,
            "Any but text is a document: the output is the same kind of file, with the same "
            "structure, placeholders and tags."),
      boolean("protect", "false",
              "Keep the placeholders, tags, addresses and outer spaces of plain lines. A document, "
              "protect_pattern, glossary and memory imply it."),
      words("protect_pattern", "Regular expressions for more text that must come out unchanged."),
      path("glossary", "", "Terms that the translation must use: TSV, CSV or TBX."),
      field("exact_terms", &SegmentOptions::requires_exact_terms,
            "A model that was trained with terminology may not inflect the glossary's terms."),
      path("memory", "", "A translation memory in TMX, which answers exact matches."),
      field("retranslate", &SegmentOptions::retranslates,
            "Replace the translations that a po or xliff file has already."),
      path("report", "", "Where a JSON report of the flagged segments goes.")};
}

void refuse_line_options(const Settings& settings, bool reads_document) {
  const auto refuse_if = [&](bool is_set, std::string_view option) {
    if (!is_set) return;
    throw UsageError(fmt::format("{} is for plain lines, and does not work with {}; leave it out",
                                 option, reads_document ? "input_format" : "protected text"));
  };
  for (const char* key : {"with_score", "report_align", "score_only", "tokenized", "attn_debug",
                          "align_debug", "tgt_file_prefix"})
    refuse_if(settings.boolean(key), key);
  refuse_if(settings.has("tgt"), "tgt");
  refuse_if(settings.integer("n_best") > 1, "n_best");
  refuse_if(settings.text("format") != "text", "format jsonl");
  refuse_if(settings.text("on_long_line") != "split", "on_long_line");
  refuse_if(reads_document && settings.has("part"), "part");
  warn_of_unused(settings, "verbose report_time", "on documents and protected text");
  if (reads_document) warn_of_unused(settings, "on_invalid", "on a document, which must be valid");
}

}  // namespace

std::vector<OptionSpec> segment_rows() {
  return segment_fields().options();
}

std::optional<SegmentOptions> segment_options(const Settings& settings) {
  SegmentOptions options = segment_fields().read(settings);
  options.patterns = settings.words_or_none("protect_pattern");
  if (settings.has("glossary")) options.glossary = settings.text("glossary");
  if (settings.has("memory")) options.memory = settings.text("memory");
  if (settings.has("report")) options.report = settings.text("report");
  options.encoding = settings.text_or("encoding", "");
  if (options.report == "-") throw UsageError("report must name a file");
  if (!options.glossary) warn_of_unused(settings, "exact_terms", "without glossary");
  if (options.format != DocumentFormat::po && options.format != DocumentFormat::xliff)
    warn_of_unused(settings, "retranslate", "unless input_format is po or xliff");
  if (!options.reads_document() && !settings.boolean("protect") && options.patterns.empty() &&
      !options.glossary && !options.memory) {
    if (options.report) throw UsageError("report needs protect or input_format");
    return std::nullopt;
  }
  refuse_line_options(settings, options.reads_document());
  options.splits_sentences = options.reads_document() || settings.boolean("split_sentences");
  for (const Side side : kSides)
    options.languages[side] = settings.text_or(side_name(side) + "_lang", "");
  if (settings.has("alignment_layer") || settings.integer("alignment_heads") > 0) {
    options.alignment = {.heads = settings.integer("alignment_heads")};
    if (settings.has("alignment_layer"))
      options.alignment->layer = settings.integer("alignment_layer");
  }
  return options;
}

}  // namespace onmt
