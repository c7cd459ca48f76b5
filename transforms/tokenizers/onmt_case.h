#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "transforms/tokenizers/onmt_words.h"

// The OpenNMT Tokenizer's case_markup: words are written in lower case, and placeholders before and
// after them say how to restore their capitals.
namespace onmt {

inline constexpr std::string_view kCapitalMark = "\uFF5Fmrk_case_modifier_C\uFF60";
inline constexpr std::string_view kUpperCaseStart = "\uFF5Fmrk_begin_case_region_U\uFF60";
inline constexpr std::string_view kUpperCaseEnd = "\uFF5Fmrk_end_case_region_U\uFF60";

// Lowers each word but the placeholders, and notes the case that it had.
void lower_words(OnmtWords& words);

// The placeholders that stand around one word. Either may be empty.
struct CaseMarks {
  std::string_view before;
  std::string_view after;
};

// One for each word. With `soft_regions`, a region of capitals goes on over spaces, numbers and
// punctuation; otherwise it covers the subwords of one word.
std::vector<CaseMarks> case_marks(const OnmtWords& words, bool soft_regions);

// Follows the marks through a line of tokens.
class CaseRestorer {
 public:
  // Returns false if the token is no mark.
  bool take_mark(std::string_view token);
  // The text of the next other token, with its capitals.
  std::string restore(std::string_view text);

 private:
  bool capitalizes_next_ = false;
  bool is_in_region_ = false;
};

}  // namespace onmt
