#include "onmt/documents/text/numbers.h"

#include <unicode/uchar.h>

#include <algorithm>

#include "data/base/unicode.h"

namespace onmt {

Tokens numbers_in(std::string_view text) {
  constexpr std::u32string_view kSeparators = U",.' \u00a0\u2009\u2019\u202f\u066c";
  Tokens numbers;
  std::string digits;
  std::size_t gap = SIZE_MAX;  // 1 if just one separator lies between the last run and this one.
  const auto end_run = [&] {
    if (digits.empty()) return;
    if (gap == 1 && digits.size() == 3) {
      numbers.back() += digits;
    } else {
      numbers.push_back(digits);
    }
    digits.clear();
    gap = 0;
  };
  while (!text.empty()) {
    const UChar32 code = take_character(text).code;
    if (u_isdigit(code) != 0) {
      digits += static_cast<char>('0' + u_charDigitValue(code));
      continue;
    }
    end_run();
    const bool separates = kSeparators.find(static_cast<char32_t>(code)) != std::string::npos;
    gap = gap == 0 && separates ? 1 : SIZE_MAX;
  }
  end_run();
  for (std::string& number : numbers)
    number.erase(0, std::min(number.find_first_not_of('0'), number.size() - 1));
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace onmt
