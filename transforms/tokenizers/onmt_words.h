#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/base/text.h"
#include "transforms/base/marks.h"

// The first stage of onmt_tokenize: a line is cut into words by the mode and the segment options.
namespace onmt {

// The options of the OpenNMT Tokenizer, under its names.
struct OnmtTokenizerOptions {
  std::string mode = "none";  // Or space, char, conservative, aggressive.
  std::string joiner = "\uFFED";
  Tokens segment_alphabet;
  bool joiner_annotate = false;
  bool joiner_new = false;
  bool spacer_annotate = false;
  bool spacer_new = false;
  bool no_substitution = false;
  bool preserve_placeholders = false;
  bool preserve_segmented_tokens = false;
  bool segment_case = false;
  bool segment_numbers = false;
  bool segment_alphabet_change = false;
  bool case_markup = false;
  bool soft_case_regions = false;
};

enum class Casing : std::uint8_t { none, lower, capitalized, upper, mixed };

// Where no space stood between two words, one of them is marked as joining the other, and that one
// later gets the joiner.
struct OnmtWord {
  std::string text;
  bool joins_left = false;
  bool joins_right = false;
  bool is_preserved = false;   // Joiners and spacers stand beside it, not attached.
  bool follows_space = false;  // Whether SentencePiece marked a space before it.
  bool is_later_subword = false;
  Casing casing = Casing::none;  // What it was before case_markup lowered it.
};

using OnmtWords = std::vector<OnmtWord>;

// Whether the text holds a placeholder, which is never cut into subwords.
bool is_placeholder(std::string_view text);

OnmtWords split_onmt_words(std::string_view line, const OnmtTokenizerOptions& options);

// Turns the Tokenizer's escapes (see kEscapeMark) back into their characters.
std::string unescaped(std::string_view text);

}  // namespace onmt
