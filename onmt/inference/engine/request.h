#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "data/base/text.h"
#include "onmt/documents/base/required_text.h"
#include "onmt/inference/search/search_options.h"

// What a client asks of an engine for one line of text, and what it gets back.
namespace onmt {

enum class OnLongLine : std::uint8_t { split, crop, refuse };
template <>
inline constexpr std::string_view kNames<OnLongLine> = "split crop refuse";

// Which attention aligns the tokens.
struct AlignmentOptions {
  std::optional<std::int64_t> layer;  // Of the decoder; negative counts from the end.
  std::int64_t heads = 0;             // This many first heads are averaged; 0 is all.
  bool is_of_reference = false;       // The output shows the reference's alignment.
};

// What a request's target is: a reference that is scored beside the translation, the start that
// the translation must have, or a translation that is scored instead of searching for one.
enum class TargetUse : std::uint8_t { reference, prefix, scored_alone };

// What an engine does with every line before and after the search.
struct LineOptions {
  std::size_t max_input_length = 200;  // Tokens; 0 is no limit.
  OnLongLine on_long_line = OnLongLine::split;
  bool splits_sentences = false;  // Each goes to the model alone, and the limit is for each.
  std::string language;           // Of the source, for where its sentences end; may be empty.
  bool is_tokenized = false;      // The text is tokens, so parts are always joined with a space.
  TargetUse target_use = TargetUse::reference;
  bool scores_text = false;  // With scored_alone: a language model scores the request's own text.
  bool forces_target_tags = false;  // The pipeline's target prefix starts each translation.
  bool replaces_unknown = false;
  std::optional<AlignmentOptions> alignment;
  // These add a table of attention weights to each response.
  bool shows_attention = false;
  bool shows_alignment = false;
};

struct Request {
  // Sampling draws from it and the seed, so equal lines with other numbers get other samples. The
  // command line gives the line's number in the whole input, from 1.
  std::uint64_t number = 0;
  std::string text;
  std::string target;  // May be empty. LineOptions::target_use says what it is for.
  // The client could not hold the text or the target, and wants the response to say so.
  bool was_too_long = false;
  bool target_was_too_long = false;
  const SearchOptions* search = nullptr;  // Required. They outlive the call to the engine.
  // The search must be as SearchJob::constraints says. A line that has to be split is searched
  // without them.
  std::vector<RequiredText> required;
};

struct Translation {
  std::string text;
  Tokens tokens;  // As the model gave them, without the end token.
  double score = 0;
  double log_probability = 0;
  double coverage_cost = 0;
  bool reached_limit = false;
  // Source and target positions, one pair for each of the model's target tokens, in order.
  std::vector<std::pair<std::size_t, std::size_t>> alignment;
};

// How a line was translated, or with the last two values why it was not. Only a line that was too
// long counts as split.
enum class LineFate : std::uint8_t { whole, split, cropped, too_long, out_of_memory };

struct Response {
  LineFate fate = LineFate::whole;
  std::size_t parts = 0;  // The pieces of text that went to the model; 0 for a blank line.
  Tokens source_tokens;
  std::size_t unknown_source_tokens = 0;
  // Up to n_best, best first. A blank line has that many blank ones, and one that failed has none.
  std::vector<Translation> translations;
  std::optional<Translation> reference;       // The scored target, unless blank or too long.
  std::vector<std::string> attention_tables;  // The best translation's, as lines for the log.

  [[nodiscard]] bool has_failed() const { return fate >= LineFate::too_long; }
};

}  // namespace onmt
