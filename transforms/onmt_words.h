#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "transforms/pipeline_settings.h"

// The first stage of onmt_tokenize: a line is cut into words by the mode and the segment options.
namespace onmt {

inline constexpr std::string_view kPlaceholderStart = "\uFF5F";
inline constexpr std::string_view kPlaceholderEnd = "\uFF60";

// Where no space stood between two words, one of them carries the joint, and so the joiner.
struct OnmtWord {
  std::string text;
  bool joins_left = false;
  bool joins_right = false;
  bool is_preserved = false;   // Joiners and spacers stand beside it, not attached.
  bool follows_space = false;  // According to SentencePiece.
};

bool is_placeholder(std::string_view text);

std::vector<OnmtWord> split_onmt_words(std::string_view line,
                                       const OnmtTokenizerSettings& settings);

}  // namespace onmt
