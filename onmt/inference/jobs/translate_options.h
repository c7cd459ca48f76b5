#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "data/base/file.h"
#include "data/base/text.h"
#include "data/batching.h"
#include "data/input/line_reader.h"
#include "onmt/inference/engine/request.h"
#include "onmt/inference/jobs/segment_options.h"
#include "onmt/runtime/device_options.h"

// The options of onmt-translate.
namespace onmt {

struct Recipe;

// The input is cut into `count` runs of lines, and this job takes the index-th, from 1.
struct InputPart {
  std::uint64_t index = 1;
  std::uint64_t count = 1;
};

struct TranslateOptions {
  std::vector<Path> models;
  std::optional<Path> base_model;
  std::optional<Path> source;  // Unset is standard input.
  std::optional<Path> output;  // Unset is standard output.
  std::optional<Path> targets;
  TextFormat source_format;
  InputPart part;
  bool resumes = false;
  // The options that decide the output, as given; a resumed job must have the same.
  std::map<std::string, Tokens> deciding;
  std::optional<Tokens> source_prefix;  // Unset is the checkpoint's.
  std::optional<Tokens> source_suffix;
  std::map<std::string, std::string> prompt;  // Options of that transform, by their keys.
  std::optional<Tokens> target_prefix;
  BothSides<std::string> languages;  // For a model with language tokens; empty is the checkpoint's.
  Tokens named_transforms;           // Only checked: the checkpoint's transforms are the ones used.
  SearchOptions search;
  Tokens unblocked_tokens;  // They become the search's ids once the vocabulary is known.
  bool averages_probabilities = false;
  bool allows_shortlist = true;
  bool keeps_packed = true;
  LineOptions lines;
  std::optional<SegmentOptions> segments;  // For a document, or for protected lines.
  std::optional<Path> phrase_table;
  bool writes_json = false;
  bool writes_scores = false;
  bool writes_alignments = false;
  bool is_verbose = false;
  bool reports_time = false;
  BatchLimit batch;
  DeviceOptions device;

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it is for the jobs that have them.
  [[nodiscard]] const SegmentOptions& of_segments() const { return segments.value(); }
  [[nodiscard]] std::size_t output_lines_per_line() const {
    return writes_json || lines.target_use == TargetUse::scored_alone ? 1 : search.n_best;
  }
};

// The three groups of the help.
std::vector<OptionSpec> translation_rows();
std::vector<OptionSpec> translation_search_rows();
std::vector<OptionSpec> translation_output_rows();

// Checks the options against each other, and throws UsageError. `takes_languages` tells for each
// side whether src_lang or tgt_lang chooses a token of the model.
TranslateOptions translate_options(const Recipe& recipe, BothSides<bool> takes_languages = {},
                                   bool is_language_model = false);

}  // namespace onmt
