#include "onmt/metrics/metric.h"

#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "data/base/text.h"
#include "data/base/unicode.h"

namespace onmt {
namespace {

struct CodeRange {
  UChar32 first = 0;
  UChar32 last = 0;
};

constexpr auto kWhitespace = std::to_array<CodeRange>({{0x09, 0x0d},
                                                       {0x1c, 0x20},
                                                       {0x85, 0x85},
                                                       {0xa0, 0xa0},
                                                       {0x1680, 0x1680},
                                                       {0x2000, 0x200a},
                                                       {0x2028, 0x2029},
                                                       {0x202f, 0x202f},
                                                       {0x205f, 0x205f},
                                                       {0x3000, 0x3000}});

// sacreBLEU means the first range to be the ideographs from U+20000, but Python reads only four
// digits of its escapes. So it holds punctuation and symbols, and those ideographs stay joined.
constexpr auto kChinese = std::to_array<CodeRange>({{0x2001, 0x2a6d},
                                                    {0x2e80, 0x2fdf},
                                                    {0x2ff0, 0x303f},
                                                    {0x3100, 0x312f},
                                                    {0x31a0, 0x31ef},
                                                    {0x3200, 0x4db5},
                                                    {0x4e00, 0x9fbb},
                                                    {0xf900, 0xfa2d},
                                                    {0xfa30, 0xfa6a},
                                                    {0xfa70, 0xfad9},
                                                    {0xfe10, 0xfe1f},
                                                    {0xfe30, 0xfe4f},
                                                    {0xff00, 0xffef}});

// In this order, so "&amp;lt;" becomes "<" but "&amp;quot;" becomes "&quot;".
constexpr auto k13aReplacements =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"<skipped>", ""},
                                                                  {"-\n", ""},
                                                                  {"&quot;", "\""},
                                                                  {"&amp;", "&"},
                                                                  {"&lt;", "<"},
                                                                  {"&gt;", ">"}});

// The ranges must be in ascending order.
bool is_among(std::span<const CodeRange> ranges, UChar32 code) {
  const auto range = std::ranges::lower_bound(ranges, code, {}, &CodeRange::last);
  return range != ranges.end() && range->first <= code;
}

bool is_chinese(UChar32 code) {
  return is_among(kChinese, code);
}

bool is_symbol(UChar32 code) {
  constexpr std::string_view kSymbols = R"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)";
  return code < 0x80 && kSymbols.find(static_cast<char>(code)) != std::string_view::npos;
}

bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}
bool is_not_digit(char byte) {
  return !is_digit(byte);
}
bool is_period_or_comma(char byte) {
  return byte == '.' || byte == ',';
}
bool is_dash(char byte) {
  return byte == '-';
}

bool is_ascii_punctuation(char byte) {
  constexpr std::string_view kMarks = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
  return kMarks.find(byte) != std::string_view::npos;
}

std::string_view trim_whitespace(std::string_view text) {
  std::size_t begin = text.size();
  std::size_t end = text.size();
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t at = text.size() - rest.size();
    if (is_python_whitespace(take_character(rest).code)) continue;
    begin = std::min(begin, at);
    end = text.size() - rest.size();
  }
  return text.substr(begin, end - begin);
}

std::string with_single_spaces(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character character = take_character(text);
    if (!is_python_whitespace(character.code)) {
      result += character.bytes;
    } else if (!result.empty() && result.back() != ' ') {
      result += ' ';
    }
  }
  if (result.ends_with(' ')) result.pop_back();
  return result;
}

std::string set_apart(std::string_view text, bool (*stands_alone)(UChar32)) {
  std::string result;
  while (!text.empty()) {
    const Character character = take_character(text);
    const std::string_view space = stands_alone(character.code) ? " " : "";
    result.append(space).append(character.bytes).append(space);
  }
  return result;
}

// Two neighbouring bytes that get a space between them.
struct PairRule {
  bool (*is_first)(char) = nullptr;
  bool (*is_second)(char) = nullptr;
  std::string_view before;
  std::string_view after;
};

constexpr auto kPairRules = std::to_array<PairRule>({
    {.is_first = is_not_digit, .is_second = is_period_or_comma, .after = " "},
    {.is_first = is_period_or_comma, .is_second = is_not_digit, .before = " "},
    {.is_first = is_digit, .is_second = is_dash, .after = " "},
});

// Pairs do not overlap, like the matches of a regular expression: "a..5" keeps its ".5".
std::string split_pairs(std::string_view text, const PairRule& rule) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at + 1 < text.size() && rule.is_first(text[at]) && rule.is_second(text[at + 1])) {
      result.append(rule.before).append({text[at], ' ', text[at + 1]}).append(rule.after);
      ++at;
    } else {
      result += text[at];
    }
  }
  return result;
}

std::string split_punctuation(std::string_view text) {
  std::string result = set_apart(text, is_symbol);
  for (const PairRule& rule : kPairRules) result = split_pairs(result, rule);
  return result;
}

std::string split_13a(std::string_view text) {
  std::string line(trim_whitespace(text));
  for (const auto& [from, to] : k13aReplacements) line = replace_all(line, from, to);
  return split_punctuation(' ' + line + ' ');
}

// Unlike 13a it adds no outer spaces, so a line that ends in "5." keeps that as one token.
std::string split_zh(std::string_view text) {
  return split_punctuation(set_apart(trim_whitespace(text), is_chinese));
}

}  // namespace

OptionSpec bleu_tokenizer_option() {
  return option_kinds::choice(
      "bleu_tokenizer", "13a", kNames<BleuTokenizer>,
      "sacreBLEU's: zh for Chinese, char for other text without spaces, none for "
      "tokenized text.");
}

bool is_python_whitespace(std::int32_t code) {
  const bool is_visible_ascii = code > 0x20 && code < 0x7f;
  return !is_visible_ascii && is_among(kWhitespace, code);
}

std::string bleu_tokens(std::string_view text, BleuTokenizer tokenizer) {
  switch (tokenizer) {
    case BleuTokenizer::v13a:
      return with_single_spaces(split_13a(text));
    case BleuTokenizer::zh:
      return with_single_spaces(split_zh(text));
    case BleuTokenizer::character:
      return with_single_spaces(set_apart(text, [](UChar32) { return true; }));
    case BleuTokenizer::none:
      break;
  }
  return with_single_spaces(text);
}

std::string chrf_words(std::string_view words) {
  std::string result;
  for_each_token(words, [&](std::string_view word) {
    std::size_t cut = 0;
    if (is_ascii_punctuation(word.back())) {
      cut = word.size() - 1;
    } else if (is_ascii_punctuation(word.front())) {
      cut = 1;
    }
    if (cut > 0) result.append(word.substr(0, cut)) += ' ';
    result.append(word.substr(cut)) += ' ';
  });
  if (!result.empty()) result.pop_back();
  return result;
}

std::string metric_lower_case(std::string_view text) {
  std::string lower;
  icu::UnicodeString::fromUTF8(text).toLower(icu::Locale::getRoot()).toUTF8String(lower);
  return lower;
}

}  // namespace onmt
