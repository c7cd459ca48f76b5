#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "data/base/text.h"
#include "onmt/inference/search/search_options.h"

// What a client asks of an engine for one line of text, and what it gets back.
namespace onmt {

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

// How a line was translated, or with the last two values why it was not.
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
